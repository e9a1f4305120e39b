#pragma once

#include "handlers/params.h"

namespace tailrace::builtin {

/// The ends of the first and the last window that have had a row.
struct ChangedWindows {
  Timestamp first_end;
  Timestamp last_end;

  bool operator==(const ChangedWindows&) const = default;
};
TAILRACE_FIELDS(ChangedWindows, first_end, last_end);

/// The param `every` of `window`: when to emit which open windows. It goes by the wall clock, since
/// what it is for is not to wait for the watermark.
class EarlyResults {
 public:
  explicit EarlyResults(const Setup& setup) : every_(LengthParam(setup, "every")) {
    if (every_.count() > 0) changed_ = setup.Value<ChangedWindows>("changed");
  }

  bool AreWanted() const { return changed_.has_value(); }

  void Note(ChangedWindows more, const Context& ctx) const {
    if (!changed_) return;
    const std::optional<ChangedWindows> before = changed_->Get();
    if (before) {
      more = {std::min(more.first_end, before->first_end),
              std::max(more.last_end, before->last_end)};
    } else {
      ctx.SetTimer(NextMultiple(ctx.Now(), every_), Clock::kProcessing, kTag);
    }
    if (more != before) changed_->Set(more);
  }

  static bool Owns(const Timer& timer) { return timer.tag == kTag; }
  /// For its own timer: the ends of the windows to emit. Each that is still open has a timer.
  std::vector<Timestamp> TakeDue(const Context& ctx) const {
    std::vector<Timestamp> ends;
    if (!changed_) return ends;
    const ChangedWindows changed = changed_->Get().value_or(ChangedWindows());
    changed_->Clear();
    for (const Timer& timer : ctx.Timers()) {
      if (timer.tag.empty() && timer.time >= changed.first_end && timer.time <= changed.last_end)
        ends.push_back(timer.time);
    }
    return ends;
  }

 private:
  static constexpr std::string_view kTag = "early";

  Duration every_;
  std::optional<ValueState<ChangedWindows>> changed_;
};

}  // namespace tailrace::builtin
