#pragma once

#include <string>
#include <vector>

#include "common/row/schema.h"
#include "common/row/tuple.h"

namespace tailrace {

/// Writes rows as JSON objects. Decimals are exact numbers, dates and timestamps ISO 8601, binary
/// values base64, and NaN and the infinities strings.
class RowJsonWriter {
 public:
  explicit RowJsonWriter(Schema schema);

  void Append(TupleView row, ByteBuffer& out) const;
  std::string ToString(TupleView row) const;

 private:
  Schema schema_;
  std::vector<std::string> labels_;
};

/// One value as that writes it.
void AppendJsonValue(TupleView row, size_t field, const Type& type, ByteBuffer& out);
/// One value without JSON's quotes, as a CSV field or a Kafka key wants it. It must not be null.
void AppendPlainValue(TupleView row, size_t field, const Type& type, ByteBuffer& out);

}  // namespace tailrace
