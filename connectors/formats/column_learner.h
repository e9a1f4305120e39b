#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "connectors/formats/format_options.h"

namespace tailrace {

/// The learned column for what the limit on columns leaves out.
constexpr const char* kRestColumn = "_rest";

/// Whether a column of the type holds every value that is `seen`, given more fields for its
/// structs. An integer that is seen in JSON has the length of its text as its precision.
bool Holds(const Type& column, const Type& seen);
/// A type for the values of both, which is text if there is no other.
Type JoinTypes(Type a, const Type& b);

/// Finds the columns of a source with `schema: auto`. Columns are only ever added at the end, or
/// widened. Thread-safe.
class ColumnLearner {
 public:
  /// What the types of a record's fields are known from.
  enum class Evidence : uint8_t { kValues, kSchema };

  struct Rules {
    /// With the fields of structs.
    size_t most_columns = 1000;
    /// Whether a column of JSON's integers may still become a double once it has rows. No table
    /// allows that.
    bool may_retype = false;
    /// Which names the sinks cannot tell apart. Protobuf ignores underscores too.
    enum class Names : uint8_t { kExact, kPortable, kProtobuf } names = Names::kExact;
    /// Of the columns that sinks add.
    std::vector<std::string> taken_names;
  };

  /// `columns` are the declared ones and those that were learned before. `on_growth` is called
  /// when they first change, or when a source that `is_new` has its first record.
  ColumnLearner(std::vector<ColumnOptions> columns, bool is_new, Rules rules,
                std::function<void()> on_growth = {});

  /// Makes room for a record with these fields. Returns HasGrown.
  bool Learn(const Schema& fields, Evidence evidence);
  bool HasGrown() const;
  /// Whether the source had had no record when this was made.
  bool IsNew() const { return is_new_; }
  /// Without the declared ones.
  std::vector<ColumnOptions> Learned() const;

 private:
  class Growth;

  const std::vector<ColumnOptions> before_;
  const bool is_new_;
  const Rules rules_;
  const std::function<void()> on_growth_;
  mutable std::mutex mutex_;
  std::vector<ColumnOptions> columns_;
  bool has_grown_ = false;
};

}  // namespace tailrace
