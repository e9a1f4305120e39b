// The handler `top`: a key's first rows in some order.

#include "handlers/key_lifetime.h"
#include "handlers/ranking.h"
#include "handlers/variants.h"

namespace tailrace::builtin {
namespace {

/// Emits each rank whose row changes.
class RunningTop : public Handler {
 public:
  explicit RunningTop(Setup& setup) : lifetime_(setup), ranking_(setup, {}) {
    if (setup.OptionalParam<std::string>("ties"))
      throw HandlerError("params.ties: this needs `size`. Without it, each rank has one row");
  }

  void OnRow(const Row& row, Context& ctx) override {
    if (row.IsTombstone()) return ranking_.Remove({});
    if (lifetime_.Renew(row, ctx)) ranking_.Remove({});
    if (const std::optional<size_t> place = ranking_.Add({}, row.AsTuple()))
      ranking_.Emit({}, *place);
  }

  void OnTimer(const Timer& timer, Context& /*ctx*/) override {
    if (KeyLifetime::Owns(timer) && lifetime_.Expire()) ranking_.Remove({});
  }

 private:
  KeyLifetime lifetime_;
  Ranking ranking_;
};

/// Emits each tumbling window's rows when it ends.
class WindowTop : public Handler {
 public:
  explicit WindowTop(Setup& setup)
      : time_of_(setup),
        size_(LengthParam(setup, "size")),
        offset_(setup.Param("offset", Duration()) % size_),
        ranking_(setup, {size_, offset_, WindowColumns(setup),
                         ChoiceParam(setup, "ties", {"first", "keep"}) == 1}) {}

  void OnRow(const Row& row, Context& ctx) override {
    if (row.IsTombstone()) return;
    const Timestamp end = NextMultiple(time_of_(row, ctx) - offset_, size_) + offset_;
    if (ranking_.Add(end, row.AsTuple()) == 0U) ctx.SetTimer(end);
  }

  void OnTimer(const Timer& timer, Context& /*ctx*/) override {
    ranking_.Emit(timer.time, 0, timer.time - size_, timer.time);
    ranking_.Remove(timer.time);
  }

 private:
  RowTime time_of_;
  Duration size_;
  Duration offset_;
  Ranking ranking_;
};

std::unique_ptr<Handler> MakeTop(Setup& setup) {
  if (setup.OptionalParam<std::string>("slide")) {
    throw HandlerError(
        "params.slide: its windows do not slide. Put a sliding `window` in front, and give `top` "
        "that slide as its `size`");
  }
  if (LengthParam(setup, "size").count() > 0) return std::make_unique<WindowTop>(setup);
  return std::make_unique<RunningTop>(setup);
}

TAILRACE_HANDLER("top", Chosen<MakeTop>);

}  // namespace
}  // namespace tailrace::builtin
