#pragma once

// Each target takes any bytes, and aborts if a property does not hold.

#include <cstdlib>
#include <string>
#include <string_view>

#include <fmt/format.h>

#include "connectors/formats/format_options.h"

namespace tailrace::fuzz {

void Csv(std::string_view input);
void JsonFile(std::string_view input);
void Times(std::string_view input);
void Avro(std::string_view input);
void Learning(std::string_view input);
void Expressions(std::string_view input);
void Protobuf(std::string_view input);
/// These two put the input in the place of one file of the folder TAILRACE_FUZZ_BASE.
void Tables(std::string_view input);
void Checkpoint(std::string_view input);

inline void Require(bool holds, std::string_view property) {
  if (holds) return;
  fmt::println(stderr, "this does not hold: {}", property);
  std::abort();
}

/// `columns` as in a struct's type.
inline DecodeOptions OptionsFor(RecordFormat format, std::string_view columns) {
  DecodeOptions options{format};
  const Type row = ParseType(fmt::format("struct<{}>", columns)).value();
  for (const Field& field : row.children) options.columns.push_back({field, {field.name}});
  return options;
}

constexpr std::string_view kSimpleColumns =
    "text:string,number:int64,real:double,price:decimal(9,2),time:timestamp,day:date,flag:bool,"
    "blob:binary";
constexpr std::string_view kNestedColumns = ",tags:map<string,list<int32>>,place:struct<lat:float>";

}  // namespace tailrace::fuzz
