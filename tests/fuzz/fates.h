#pragma once

#include <string>
#include <vector>

#include "common/base/utf8.h"
#include "common/row/row_json.h"
#include "connectors/formats/decoder.h"
#include "fuzz/targets.h"

namespace tailrace::fuzz {

/// Takes one record in each step.
class Fates : public RecordConsumer {
 public:
  explicit Fates(const DecodeOptions& options) : json_(FieldsOf(options.columns)) {}

  Result<bool> OnRow(const Record& record, TupleView row) override {
    seen.push_back(fmt::format("{} {}", record.position, json_.ToString(row)));
    Require(IsUtf8(seen.back()), "a row is UTF-8");
    last_row = row.Encoded();
    return false;
  }
  Result<bool> OnRejected(const Record& record, const Rejection& rejection) override {
    Require(!rejection.reason.empty(), "a rejection has a reason");
    seen.push_back(fmt::format("{} rejected", record.position));
    return false;
  }

  std::vector<std::string> seen;
  std::string last_row;

 private:
  RowJsonWriter json_;
};

inline Fates FateOf(Decoder& decoder, const DecodeOptions& options, std::string_view record) {
  Fates fates(options);
  Require(decoder.Deliver({.raw = record}, fates).has_value(), "a record has a fate");
  return fates;
}

}  // namespace tailrace::fuzz
