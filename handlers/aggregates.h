#pragma once

#include <array>
#include <optional>

#include "handlers/distinct_values.h"
#include "handlers/filters.h"
#include "handlers/slot_editor.h"
#include "handlers/sql/scope.h"
#include "handlers/summaries.h"

namespace tailrace::builtin {

/// A list such as `count(*) AS n, mean(temp)`. A partial result is a tuple that can be stored and
/// merged. Its columns are named after the results, so the list may change between runs.
class Aggregates {
 public:
  /// From the param `aggregate`.
  explicit Aggregates(const Setup& setup, bool are_for_sessions = false);

  Aggregates(const Aggregates&) = delete;
  Aggregates& operator=(const Aggregates&) = delete;

  /// Each row comes here first. With DISTINCT, it is then admitted to a group, and then added.
  void Evaluate(const Row& row) {
    if (!has_gates_) return;
    filters_.Evaluate(row.AsTuple());
    distinct_.Evaluate(row.AsTuple());
  }
  DistinctValues& Distinct() { return distinct_; }
  /// Whether every row changes the results.
  bool CountsRows() const { return !row_counts_.empty(); }

  const Layout& PartialLayout() const { return partial_; }
  const Layout& ResultLayout() const { return results_; }

  /// These return a partial result that lives in `out`.
  TupleView OfRow(const Row& row, Timestamp time, TupleWriter& out) const;
  /// Of the value that DistinctValues::Replay has admitted.
  TupleView OfDistinctValue(Timestamp time, TupleWriter& out) const;
  /// Where rows have the same time, those of `later` count as the later ones.
  TupleView Merge(TupleView earlier, TupleView later, TupleWriter& out) const;
  TupleView Copy(TupleView partial, TupleWriter& out) const;
  /// Adds in place. Returns false if the size has changed, and the sum is in `out` instead.
  bool AddRow(SlotEditor earlier, const Row& row, Timestamp time, TupleWriter& out) const;
  /// Whether each partial result fills a slot. Only then may MergeInto be used.
  bool IsFlat() const { return wide_.empty(); }
  void MergeInto(SlotEditor earlier, TupleView later) const;
  /// Whether its sums are so small that several thousand like it add up without an overflow.
  bool HasHeadroom(TupleView partial) const {
    // The slot of a null is zero.
    for (const Quick& sum : quick_sums_) {
      if (!IsSmall(partial.Int(sum.slot))) return false;
    }
    return other_sums_.empty() || HaveOtherSumsHeadroom(partial);
  }
  bool HasHeadroom(const Row& row) const {
    for (const Quick& sum : quick_sums_) {
      if (!IsSmall(row[sum.integers].value_or(0))) return false;
    }
    return other_sums_.empty() || HaveOtherSumsHeadroom(row);
  }
  /// To the fields from `first` on.
  void WriteResults(TupleView partial, TupleWriter& results, size_t first) const;

 private:
  enum class Function : uint8_t { kCount, kSum, kMin, kMax, kMean, kFirst, kLast, kSummary };
  struct Aggregate {
    Function function;
    sql::Expression argument;
    /// The index of its value among the partial results. The next index holds the count of a mean,
    /// or the time of a first or last.
    size_t slot;
    sql::Kind kind;
    /// Set if the argument is nothing but a column of this type, which is then read directly.
    std::optional<Column<int64_t>> integers;
    std::optional<Column<double>> reals;
    std::shared_ptr<Summary> summary;
    bool is_distinct = false;

    bool HasSecondSlot() const { return function >= Function::kMean && !summary; }
    bool AddsUp() const { return function <= Function::kSum || function == Function::kMean; }
    bool IsFlat() const { return sql::FillsSlot(kind); }
  };
  /// The sum or an extreme of an integer column. With counts of rows, these are most aggregates.
  struct Quick {
    Column<int64_t> integers;
    size_t slot;
    Function function;

    /// `earlier` has no null.
    void Add(SlotEditor earlier, int64_t value) const;
  };
  /// A count that needs no look at the row.
  struct GatedCount {
    size_t slot;
    const bool* gate;
  };
  /// A call's arguments, of which the first is null for rows that do not count.
  struct Arguments {
    sql::Expressions all;
    /// Whether the row counts. Null if each does.
    const bool* gate = nullptr;
    bool is_distinct = false;
    /// The first is null only while the gate is shut.
    bool has_value = false;
  };
  /// The partial result of an aggregate that is not flat.
  struct Wide {
    sql::Datum value;
    int64_t time;
  };
  /// The partial result of a flat aggregate, as its slots hold it.
  struct Slots {
    int64_t value;
    int64_t second;
  };

  void AddItem(const sql::SelectItem& item, const Setup& setup);
  Arguments BindArguments(const sql::Syntax& item, const std::string& name, sql::Scope& scope);
  void AddSummary(const std::string& function, std::shared_ptr<Summary> summary,
                  const std::string& name);
  void Add(Function function, Arguments arguments, const std::string& name, const Setup& setup);
  void Classify(const Aggregate& added, const Arguments& arguments);
  static void StartWith(const Aggregate& aggregate, const Row* row, Timestamp time,
                        TupleWriter& out);
  static std::optional<Slots> SlotsOf(const Aggregate& aggregate, const Row* row, Timestamp time);
  static std::optional<Slots> SlotsOf(const Aggregate& aggregate, TupleView partial);
  static Slots Combine(const Aggregate& aggregate, Slots earlier, Slots later);
  static void MergeSlots(const Aggregate& aggregate, auto& earlier, std::optional<Slots> later);
  static void AddRowSlowly(std::span<const Aggregate> some, SlotEditor earlier, const Row& row,
                           Timestamp time);
  static void MergeSlowly(std::span<const Aggregate> some, SlotEditor earlier, TupleView later);
  /// Below about an eight-thousandth of what int64 holds.
  static bool IsSmall(int64_t value) {
    return value < int64_t{1} << 50 && value > -(int64_t{1} << 50);
  }
  bool HaveOtherSumsHeadroom(TupleView partial) const;
  bool HaveOtherSumsHeadroom(const Row& row) const;
  static Wide WideOf(const Aggregate& aggregate, const Row* row, Timestamp time);
  static Wide WideOf(const Aggregate& aggregate, TupleView partial);
  /// It lasts until the aggregate's next one.
  Wide Combine(const Aggregate& aggregate, Wide earlier, Wide later) const;
  static void Write(const Aggregate& aggregate, Wide wide, TupleWriter& out);
  bool AddRowToWide(SlotEditor earlier, const Row& row, Timestamp time, TupleWriter& out) const;
  static void CopyOne(const Aggregate& aggregate, TupleView from, TupleWriter& out);

  std::vector<Aggregate> all_;
  /// Each aggregate is also in one of these two.
  std::vector<Aggregate> flat_;
  std::vector<Aggregate> wide_;
  /// Each flat one is also in one of these four. The first has only their slots.
  std::vector<size_t> row_counts_;
  std::vector<GatedCount> gated_counts_;
  std::vector<Quick> quick_;
  std::vector<Aggregate> others_;
  /// The sums that can overflow.
  std::vector<Quick> quick_sums_;
  std::vector<Aggregate> other_sums_;
  bool has_gates_ = false;
  Filters filters_;
  DistinctValues distinct_;
  Layout partial_;
  Layout results_;
  mutable Int128 decimal_sum_ = 0;
};

/// Merges partial results, the earliest first.
class Accumulator {
 public:
  /// `aggregates` must outlive it.
  explicit Accumulator(const Aggregates& aggregates) : aggregates_(aggregates) {}

  void Clear() { merged_ = 0; }
  void Add(TupleView later) {
    if (!IsEmpty() && aggregates_.IsFlat())
      return aggregates_.MergeInto(SlotEditor(buffers_[merged_ % 2]), later);
    TupleWriter& out = buffers_[(merged_ + 1) % 2];
    IsEmpty() ? aggregates_.Copy(later, out) : aggregates_.Merge(Partial(), later, out);
    ++merged_;
  }

  bool IsEmpty() const { return merged_ == 0; }
  /// It lasts until the next Add.
  TupleView Partial() const { return buffers_[merged_ % 2].View(); }

 private:
  const Aggregates& aggregates_;
  std::array<TupleWriter, 2> buffers_;
  size_t merged_ = 0;
};

}  // namespace tailrace::builtin
