// The handler `top`: a key's first rows in some order.

#include "handlers/arrival.h"
#include "handlers/params.h"
#include "handlers/sort_key.h"
#include "handlers/sql/projection.h"
#include "handlers/tuple_state.h"
#include "handlers/variants.h"
#include "handlers/window_columns.h"

namespace tailrace::builtin {
namespace {

constexpr int64_t kMostRanks = 10'000;

/// The best `n` rows of a key, or of each of its windows. No row ever leaves but for a better one,
/// so the others need not be kept.
class Ranking {
 public:
  Ranking(Setup& setup, WindowColumns window)
      : count_(setup.Param<int64_t>("n")),
        scope_(setup),
        order_(ReadParam(setup, "order_by", "",
                         [&](std::string text) { return SortKey(std::move(text), scope_); })),
        columns_(ColumnsParam(setup, scope_)),
        layout_(columns_.GetLayout()),
        ranked_(setup.Map<Binary>("ranked", layout_)),
        window_(window),
        out_(setup.Output(OutputLayout())) {
    if (count_ < 1 || count_ > kMostRanks)
      throw HandlerError(std::format("params.n: give a number from 1 to {}", kMostRanks));
  }

  /// `group` is in front of the stored keys of one ranking. Returns the row's place from 0, if it
  /// has one.
  std::optional<size_t> Add(std::string_view group, TupleView row) {
    key_.bytes = group;
    order_.Append(row, key_.bytes);
    // Of equal rows, the first to arrive is in front.
    AppendSortable(sql::Datum(arrivals_.Next()), sql::Kind::kInteger, key_.bytes);
    int64_t ahead = 0;
    int64_t seen = 0;
    beyond_.clear();
    ForEach(group, [&](const Binary& key, TupleView) {
      ahead += key < key_ ? 1 : 0;
      if (++seen >= count_ && ahead < count_) beyond_.push_back(key);
      return ahead < count_;
    });
    if (ahead >= count_) return std::nullopt;
    for (const Binary& key : beyond_) ranked_.Remove(key);
    ranked_.Put(key_, columns_(row));
    return ahead;
  }

  /// From the place `first` on. The times are those of its window.
  void Emit(std::string_view group, size_t first, Timestamp start = {}, Timestamp end = {}) {
    rows_.Clear();
    ForEach(group, [&](const Binary&, TupleView row) {
      rows_.Add(row);
      return std::cmp_less(rows_.Size(), count_);
    });
    for (size_t place = first; place < rows_.Size(); ++place) {
      tuple_.Reset(window_.Count() + 1 + layout_.size());
      window_.Write(start, end, tuple_);
      tuple_.SetInt(window_.Count(), static_cast<int64_t>(place) + 1);
      for (size_t i = 0; i < layout_.size(); ++i) {
        const sql::Kind kind = layout_[i].type.GetKind();
        sql::Datum::Read(rows_[place], i, kind).Write(tuple_, window_.Count() + 1 + i, kind);
      }
      out_.EmitTuple(tuple_.View());
    }
  }

  /// With `withdraws`, it emits a tombstone for each rank.
  void Remove(std::string_view group, bool withdraws) {
    beyond_.clear();
    ForEach(group, [&](const Binary& key, TupleView) {
      beyond_.push_back(key);
      return true;
    });
    int64_t rank = 0;
    for (const Binary& key : beyond_) {
      ranked_.Remove(key);
      tuple_.Reset(window_.Count() + 1 + layout_.size());
      tuple_.SetInt(window_.Count(), ++rank);
      if (withdraws) out_.EmitTuple(tuple_.View(), true);
    }
  }

 private:
  Layout OutputLayout() const {
    Layout layout = layout_;
    layout.insert(layout.begin(), {"rank", ColumnType("int64")});
    return window_.InFrontOf(std::move(layout));
  }

  template <class Visit>
  void ForEach(std::string_view group, Visit visit) const {
    ranked_.ForEach(Binary{std::string(group)}, [&](const Binary& key, TupleView row) {
      return key.bytes.starts_with(group) && visit(key, row);
    });
  }

  int64_t count_;
  sql::Scope scope_;
  SortKey order_;
  sql::Projection columns_;
  Layout layout_;
  TupleMap<Binary> ranked_;
  WindowColumns window_;
  Output<Values> out_;
  ArrivalCounter arrivals_;

  // These only keep their memory between calls.
  Binary key_;
  std::vector<Binary> beyond_;
  TupleList rows_;
  TupleWriter tuple_;
};

/// Emits each rank whose row changes.
class RunningTop : public Handler {
 public:
  explicit RunningTop(Setup& setup) : ranking_(setup, {}) {}

  void OnRow(const Row& row, Context& /*ctx*/) override {
    if (row.IsTombstone()) return ranking_.Remove("", true);
    if (const std::optional<size_t> place = ranking_.Add("", row.AsTuple()))
      ranking_.Emit("", *place);
  }

 private:
  Ranking ranking_;
};

/// Emits each tumbling window's rows when it ends.
class WindowTop : public Handler {
 public:
  explicit WindowTop(Setup& setup)
      : time_of_(setup),
        size_(LengthParam(setup, "size")),
        offset_(setup.Param("offset", Duration()) % size_),
        ranking_(setup, WindowColumns(setup)) {}

  void OnRow(const Row& row, Context& ctx) override {
    if (row.IsTombstone()) return;
    const Timestamp end = NextMultiple(time_of_(row, ctx) - offset_, size_) + offset_;
    if (ranking_.Add(GroupOf(end), row.AsTuple()) == 0U) ctx.SetTimer(end);
  }

  void OnTimer(const Timer& timer, Context& /*ctx*/) override {
    ranking_.Emit(GroupOf(timer.time), 0, timer.time - size_, timer.time);
    ranking_.Remove(GroupOf(timer.time), false);
  }

 private:
  static std::string GroupOf(Timestamp end) {
    std::string group;
    AppendSortable(sql::Datum(end), sql::Kind::kTimestamp, group);
    return group;
  }

  RowTime time_of_;
  Duration size_;
  Duration offset_;
  Ranking ranking_;
};

std::unique_ptr<Handler> MakeTop(Setup& setup) {
  if (LengthParam(setup, "size").count() > 0) return std::make_unique<WindowTop>(setup);
  return std::make_unique<RunningTop>(setup);
}

TAILRACE_HANDLER("top", Chosen<MakeTop>);

}  // namespace
}  // namespace tailrace::builtin
