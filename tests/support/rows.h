#pragma once

#include <string>

#include "connectors/formats/decoder.h"
#include "support/must.h"

namespace tailrace::test {

/// From `name:type,...`.
inline Schema SchemaOf(std::string_view columns) {
  return Must(ParseType(fmt::format("struct<{}>", columns))).children;
}

/// The encoded tuple of a JSON object.
inline std::string RowOf(const Schema& schema, std::string_view json) {
  struct Keeper : RecordConsumer {
    Result<bool> OnRow(const Record& /*record*/, TupleView row) override {
      tuple = row.Encoded();
      return true;
    }
    Result<bool> OnRejected(const Record& record, const Rejection& rejection) override {
      return Invalid("{}: {}", record.raw, rejection.reason);
    }
    std::string tuple;
  } keeper;
  DecodeOptions options;
  for (const Field& field : schema) options.columns.push_back({field, {field.name}});
  const std::string padded = std::string(json) + std::string(Decoder::kPadding, ' ');
  Must(Must(Decoder::For(options))
           ->Deliver({.raw = std::string_view(padded).substr(0, json.size())}, keeper));
  return keeper.tuple;
}

}  // namespace tailrace::test
