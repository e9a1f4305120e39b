#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/row/schema.h"
#include "common/row/text_values.h"

namespace tailrace::avro {

/// One type within a writer's schema. Types may be recursive.
struct Node {
  enum class Kind : uint8_t {
    kNull,
    kBoolean,
    kInt,
    kLong,
    kFloat,
    kDouble,
    kBytes,
    kString,
    kFixed,
    kEnum,
    kArray,
    kMap,
    kRecord,
    kUnion,
  };

  Kind kind = Kind::kNull;
  /// The type that a primitive value is encoded as, and its logical type if it has one.
  Type plain;
  std::optional<Type> logical;
  EpochUnit unit = EpochUnit::kMillis;
  /// The logical type is one of Kafka Connect's, and counts only for a column of that kind.
  bool is_connect_type = false;
  /// The size of a `fixed` value, in bytes.
  size_t size = 0;
  /// A record's fields, a union's branches, or the items of an array or a map.
  std::vector<const Node*> parts;
  /// For each field or symbol: its name, and then its aliases.
  std::vector<std::vector<std::string>> names;
  /// For each field: its default as JSON, or nothing.
  std::vector<std::string> defaults;
};

/// The value of a record's field where none is given, in Avro's encoding. Empty if it has no
/// default, or one that does not fit its type.
std::optional<std::string> DefaultOf(const Node& record, size_t field);

/// A parsed schema.
class Definition {
 public:
  /// Each text may use the named types of those before it, and the last is the record's.
  /// Errors: kInvalid.
  static Result<std::shared_ptr<const Definition>> Parse(const std::vector<std::string>& texts);

  const Node& Root() const { return *root_; }

 private:
  friend class SchemaParser;

  std::deque<Node> nodes_;
  const Node* root_ = nullptr;
};

}  // namespace tailrace::avro
