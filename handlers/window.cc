// The handler `window`: aggregates over tumbling, sliding or session windows.

#include <algorithm>
#include <set>

#include "handlers/aggregates.h"
#include "handlers/early_results.h"
#include "handlers/open_windows.h"
#include "handlers/params.h"
#include "handlers/window_columns.h"

namespace tailrace::builtin {
namespace {

constexpr int64_t kMaxWindowsPerRow = 1440;

/// The sliding windows that a key's slices belong to, in microseconds. The params may have changed
/// since the slices were made.
struct Sliding {
  int64_t size = 0;
  int64_t slide = 0;
  /// The key has no slices, because its sums are large. An overflow must fail the row that causes
  /// it, and merging slices would show it only when a window ends.
  bool is_unsliced = false;
};
TAILRACE_FIELDS(Sliding, size, slide, is_unsliced);

/// A row of sliding windows goes into one slice, and a window's result is merged from its slices.
/// Each open window has a timer at its end.
class Window : public Handler {
 public:
  explicit Window(Setup& setup)
      : time_of_(setup),
        size_(LengthParam(setup, "size")),
        slide_(LengthParam(setup, "slide")),
        offset_(setup.Param("offset", Duration())),
        gap_(LengthParam(setup, "gap")),
        aggregates_(setup, gap_.count() > 0),
        open_(setup.Map<Span>("open", aggregates_.PartialLayout())),
        sliced_for_(setup.Value<Sliding>("sliced_for")),
        early_(setup),
        columns_(setup),
        out_(setup.Output(OutputLayout())) {
    const Duration none{};
    if ((size_ == none) == (gap_ == none) || (gap_ != none && (slide_ != none || offset_ != none)))
      throw HandlerError("give it `size` (with `slide` or `offset`, if need be), or else `gap`");
    if (gap_ != none && early_.AreWanted())
      throw HandlerError("params.every: sessions have no early results, since their ends move");
    if (gap_ != none) return;
    if (slide_ == none) slide_ = size_;
    if (slide_ > size_ || size_ / slide_ > kMaxWindowsPerRow) {
      throw HandlerError(std::format("params.slide: give at most `size`, and at least 1/{} of it",
                                     kMaxWindowsPerRow));
    }
    offset_ %= slide_;
    first_end_ = size_ % slide_;
  }

  void OnRow(const Row& row, Context& ctx) override {
    if (row.IsTombstone()) return;
    const Timestamp time = time_of_(row, ctx);
    const Timestamp start = gap_.count() > 0 ? time : LastStartUpTo(time);
    const bool is_tumbling = gap_.count() == 0 && slide_ == size_;
    aggregates_.Evaluate(row);
    if (is_tumbling && aggregates_.Distinct().IsUsed()) aggregates_.Distinct().Admit(start + size_);
    if (early_.AreWanted()) early_.Note({FirstEndAfter(time, start), start + size_}, ctx);
    // Slices of earlier params may be for this window too. That matters only near an overflow.
    if (is_tumbling && aggregates_.HasHeadroom(row) &&
        AddInPlace({start + size_, start}, row, time)) {
      if (!aggregates_.HasHeadroom(stored_)) SlicedFor(ctx);
      return;
    }
    const std::optional<Sliding> sliced_for = SlicedFor(ctx);
    if (gap_.count() > 0) {
      AddToSession(time, aggregates_.OfRow(row, time, of_row_), ctx);
    } else if (!is_tumbling) {
      AddToSliding(row, time, start, sliced_for, ctx);
    } else if (AddTo({start + size_, start}, aggregates_.OfRow(row, time, of_row_))) {
      ctx.SetTimer(start + size_);
    }
  }

  void OnTimer(const Timer& timer, Context& ctx) override {
    if (!EarlyResults::Owns(timer)) return EndWindows(timer);
    for (const Timestamp end : early_.TakeDue(ctx)) EmitEarly(end);
  }

 private:
  Layout OutputLayout() const {
    Layout layout = columns_.InFrontOf(aggregates_.ResultLayout());
    if (early_.AreWanted()) layout.push_back({"is_final", ColumnType("bool")});
    return layout;
  }

  // A tagged timer is for a window that had ended when a row came, and leaves the slices alone.
  void EndWindows(const Timer& timer) {
    const std::optional<Sliding> sliding = sliced_for_.Get();
    std::optional<Span> of_slices;
    bool has_more = false;
    slices_.Clear();
    ended_.clear();
    open_.ForEach({}, [&](const Span& span, TupleView partial) {
      const bool is_for_timer = !span.IsSlice() || timer.tag.empty();
      if (span.LastEnd() <= timer.time && is_for_timer) {
        ended_.push_back(span);
      } else {
        has_more = true;
      }
      if (span.end > timer.time) return false;
      if (sliding && span.IsSlice() && is_for_timer && span.LastEnd() >= timer.time &&
          (timer.time - span.end).count() % sliding->slide == 0) {
        of_slices = {timer.time, timer.time - Duration(sliding->size)};
        slices_.Add(partial);
      }
      return true;
    });

    for (const Span& span : ended_) {
      if (!span.IsSlice()) EmitWindow(span, of_slices);
      open_.Remove(span);
    }
    if (of_slices) Emit(*of_slices, slices_.Partial());
    if (sliding && !has_more) sliced_for_.Clear();
  }

  void EmitEarly(Timestamp end) {
    Span window{end, end - size_};
    window_.Clear();
    open_.ForEach(Span{end - size_, end - size_}, [&](const Span& span, TupleView partial) {
      if (span.end > end) return false;
      if (span.LastEnd() >= end) window_.Add(partial);
      if (span.end == end && !span.IsSlice()) window = span;
      return true;
    });
    if (!window_.IsEmpty()) EmitRow(window, window_.Partial(), false);
  }

  Timestamp FirstEndAfter(Timestamp time, Timestamp last_start) const {
    const Timestamp end = last_start + first_end_;
    return end <= time ? end + slide_ : end;
  }

  Timestamp LastStartUpTo(Timestamp time) {
    if (time < last_start_ || time >= last_start_ + slide_) {
      const Duration rest = (time.time_since_epoch() - offset_) % slide_;
      last_start_ = time - (rest.count() < 0 ? rest + slide_ : rest);
    }
    return last_start_;
  }

  // The quick way, for a span that is there already. Returns false if it has done nothing.
  bool AddInPlace(const Span& span, const Row& row, Timestamp time) {
    const std::span<char> bytes = open_.Edit(span);
    if (bytes.empty()) return false;
    stored_ = SlotEditor(bytes).View();
    if (!aggregates_.AddRow(SlotEditor(bytes), row, time, merged_))
      open_.Put(span, stored_ = merged_.View());
    return true;
  }

  // These two return whether the span is new, and leave its partial result in `stored_`.
  bool AddRowTo(const Span& span, const Row& row, Timestamp time) {
    return !AddInPlace(span, row, time) && AddTo(span, aggregates_.OfRow(row, time, of_row_));
  }
  bool AddTo(const Span& span, TupleView more) {
    const std::optional<TupleView> before = open_.Find(span);
    stored_ = before ? aggregates_.Merge(*before, more, merged_) : more;
    open_.Put(span, stored_);
    return !before;
  }

  // What the key is sliced for, if that is today's params. Other slices become windows.
  std::optional<Sliding> SlicedFor(const Context& ctx) {
    const std::optional<Sliding> sliding = sliced_for_.Get();
    if (!sliding || (sliding->size == size_.count() && sliding->slide == slide_.count()))
      return sliding;
    TurnSlicesIntoWindows(*sliding, ctx);
    sliced_for_.Clear();
    return std::nullopt;
  }

  // A key has slices only while the row, and each of its slices and windows, has small sums. A
  // value may be new to one window and not to the next, so DISTINCT allows none.
  void AddToSliding(const Row& row, Timestamp time, Timestamp last_start,
                    const std::optional<Sliding>& sliced_for, Context& ctx) {
    const Timestamp last_end = last_start + size_;
    Timestamp end = FirstEndAfter(time, last_start);
    if (!sliced_for || !sliced_for->is_unsliced) {
      if (!aggregates_.Distinct().IsUsed() && aggregates_.HasHeadroom(row) &&
          (sliced_for || HaveAllHeadroom())) {
        if (!sliced_for) sliced_for_.Set({size_.count(), slide_.count()});
        if (!AddToSlice(row, time, end, last_end, ctx)) Unslice(ctx);
        return;
      }
      Unslice(ctx);
    }
    for (; end <= last_end; end += slide_) {
      aggregates_.Distinct().Admit(end);
      if (AddRowTo({end, end - size_}, row, time)) ctx.SetTimer(end);
    }
  }

  // Returns whether the sums that it has changed are still small.
  bool AddToSlice(const Row& row, Timestamp time, Timestamp end, Timestamp last_end, Context& ctx) {
    bool has_headroom = true;
    // A window that may have been emitted is emitted again, with only the rows that came since.
    const Timestamp emitted_to = time_of_.IsEvent() ? ctx.Watermark() : Timestamp::min();
    for (; end <= std::min(emitted_to, last_end); end += slide_) {
      if (AddRowTo({end, end - size_}, row, time))
        ctx.SetTimer(end, Clock::kEvent, std::format("late {}", end.time_since_epoch().count()));
      has_headroom &= aggregates_.HasHeadroom(stored_);
    }
    const Span slice = Span::Slice(end, last_end);
    if (end <= last_end && !AddInPlace(slice, row, time)) {
      if (!open_.Contains(slice)) SetTimersOfNew(slice, ctx);
      AddTo(slice, aggregates_.OfRow(row, time, of_row_));
    }
    return has_headroom && aggregates_.HasHeadroom(stored_);
  }

  void SetTimersOfNew(const Span& slice, Context& ctx) {
    // The slice before has set all timers but the last.
    const bool follows_slice =
        open_.Contains(Span::Slice(slice.end - slide_, slice.LastEnd() - slide_));
    for (Timestamp end = follows_slice ? slice.LastEnd() : slice.end; end <= slice.LastEnd();
         end += slide_) {
      ctx.SetTimer(end);
    }
  }

  bool HaveAllHeadroom() const {
    bool has_headroom = true;
    open_.ForEach({}, [&](const Span&, TupleView partial) {
      return has_headroom = aggregates_.HasHeadroom(partial);
    });
    return has_headroom;
  }

  void Unslice(const Context& ctx) {
    const Sliding sliding{size_.count(), slide_.count(), true};
    TurnSlicesIntoWindows(sliding, ctx);
    sliced_for_.Set(sliding);
  }

  // Sessions do not overlap, so a row joins two at most.
  void AddToSession(Timestamp time, TupleView more, Context& ctx) {
    Span merged{time + gap_, time};
    window_.Clear();
    ended_.clear();
    open_.ForEach(Span{time, time}, [&](const Span& span, TupleView partial) {
      if (span.start >= time + gap_) return false;
      merged = {std::max(merged.end, span.end), std::min(merged.start, span.start)};
      window_.Add(partial);
      ended_.push_back(span);
      return ended_.size() < 2;
    });
    for (const Span& span : ended_) {
      if (span != merged) open_.Remove(span);
      if (span.end != merged.end) ctx.DeleteTimer(span.end);
    }
    open_.Put(merged, ended_.empty() ? more : aggregates_.Merge(window_.Partial(), more, merged_));
    if (!std::ranges::any_of(ended_, [&](const Span& span) { return span.end == merged.end; }))
      ctx.SetTimer(merged.end);
    // Sessions may yet merge, so their DISTINCT values are only noted, and count at the end.
    aggregates_.Distinct().Admit(merged.start);
  }

  // The windows that a slice was made for keep their size when the params change. Those that were
  // emitted have no timer any more.
  void TurnSlicesIntoWindows(const Sliding& sliding, const Context& ctx) {
    std::vector<std::pair<Span, std::string>> slices;
    open_.ForEach({}, [&](const Span& span, TupleView partial) {
      if (span.IsSlice()) slices.emplace_back(span, partial.Encoded());
      return true;
    });
    std::set<Timestamp> open_ends;
    for (const Timer& timer : ctx.Timers()) {
      if (timer.tag.empty()) open_ends.insert(timer.time);
    }
    for (const auto& [slice, partial] : slices) {
      open_.Remove(slice);
      for (Timestamp end = slice.end; end <= slice.LastEnd(); end += Duration(sliding.slide)) {
        if (open_ends.contains(end)) AddTo({end, end - Duration(sliding.size)}, TupleView(partial));
      }
    }
  }

  // If the slices are for the same window, it takes them in, and resets `of_slices`.
  void EmitWindow(const Span& span, std::optional<Span>& of_slices) {
    TupleView partial = open_.Find(span).value_or(TupleView());
    if (span == of_slices) {
      partial = aggregates_.Merge(partial, slices_.Partial(), merged_);
      of_slices.reset();
    }
    Emit(span, partial);
  }

  void Emit(const Span& span, TupleView partial) {
    DistinctValues& distinct = aggregates_.Distinct();
    if (gap_.count() == 0 || !distinct.IsUsed()) {
      EmitRow(span, partial, true);
      return distinct.Forget(span.end, span.end);
    }
    window_.Clear();
    window_.Add(partial);
    distinct.Replay(span.start, span.end - Duration(1),
                    [&] { window_.Add(aggregates_.OfDistinctValue(span.start, of_row_)); });
    EmitRow(span, window_.Partial(), true);
    distinct.Forget(span.start, span.end - Duration(1));
  }

  void EmitRow(const Span& span, TupleView partial, bool is_final) {
    const size_t count = columns_.Count() + aggregates_.ResultLayout().size();
    results_.Reset(count + (early_.AreWanted() ? 1 : 0));
    columns_.Write(span.start, span.end, results_);
    aggregates_.WriteResults(partial, results_, columns_.Count());
    if (early_.AreWanted()) results_.SetInt(count, is_final ? 1 : 0);
    out_.EmitTuple(results_.View());
  }

  RowTime time_of_;
  Duration size_;
  Duration slide_;
  Duration offset_;
  Duration gap_;
  /// From a window's start to the first end of any window.
  Duration first_end_{};
  Aggregates aggregates_;
  OpenWindows open_;
  /// Set while the key has sliding windows.
  ValueState<Sliding> sliced_for_;
  EarlyResults early_;
  WindowColumns columns_;
  Output<Values> out_;

  /// What LastStartUpTo returned last, which spares most rows a division.
  Timestamp last_start_ = Timestamp::max();

  // These only keep their memory between calls.
  TupleWriter of_row_;
  TupleWriter merged_;
  TupleView stored_;
  Accumulator window_{aggregates_};
  Accumulator slices_{aggregates_};
  std::vector<Span> ended_;
  TupleWriter results_;
};

TAILRACE_HANDLER("window", Window);

}  // namespace
}  // namespace tailrace::builtin
