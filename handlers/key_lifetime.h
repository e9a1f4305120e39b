#pragma once

#include "handlers/params.h"

namespace tailrace::builtin {

/// The param `ttl`, for a handler that forgets all of a key at once, when it has had no row for so
/// long. The TTL of a variable would remove each entry at its own time.
class KeyLifetime {
 public:
  explicit KeyLifetime(const Setup& setup) : ttl_(LengthParam(setup, "ttl")) {
    if (ttl_.count() > 0) used_.emplace(RowTime(setup), setup.Value<Timestamp>("expiry"));
  }

  /// Returns whether the key had expired by the row's time. Its timer may be later than the row.
  bool Renew(const Row& row, const Context& ctx) const {
    if (!used_) return false;
    const Timestamp time = used_->time_of(row, ctx);
    const std::optional<Timestamp> before = used_->expiry.Get();
    if (time + ttl_ > before) {
      used_->expiry.Set(time + ttl_);
      ctx.SetTimer(time + ttl_, used_->time_of.IsEvent() ? Clock::kEvent : Clock::kProcessing,
                   kTag);
    }
    return before && time >= *before;
  }

  static bool Owns(const Timer& timer) { return timer.tag == kTag; }
  /// For its own timer. Returns false if the param has been removed since.
  bool Expire() const {
    if (used_) used_->expiry.Clear();
    return used_.has_value();
  }

 private:
  static constexpr std::string_view kTag = "ttl";

  struct Used {
    RowTime time_of;
    ValueState<Timestamp> expiry;
  };

  Duration ttl_;
  std::optional<Used> used_;
};

}  // namespace tailrace::builtin
