#pragma once

#include <optional>

#include "common/base/result.h"

namespace tailrace {

/// Gathers the errors of checks that do not depend on each other, so that one run shows them all.
class Faults {
 public:
  /// Returns whether the check has passed.
  template <class T>
  bool Add(const Result<T>& checked) {
    if (checked) return true;
    if (!all_) {
      all_ = checked.error();
    } else if (all_->message.size() < kMostBytes) {
      all_->message += "\n" + checked.error().message;
    }
    return false;
  }

  /// Of the first one's kind, with a line for each.
  Status Outcome() const { return all_ ? Status(std::unexpected(*all_)) : Status(); }

 private:
  static constexpr size_t kMostBytes = 16'384;

  std::optional<Error> all_;
};

}  // namespace tailrace
