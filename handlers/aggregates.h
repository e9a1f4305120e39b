#pragma once

#include <array>
#include <optional>

#include "handlers/distinct_values.h"
#include "handlers/slot_editor.h"
#include "handlers/sql/scope.h"
#include "handlers/summaries.h"

namespace tailrace::builtin {

/// A list such as `count(*) AS n, mean(temp)`. A partial result is a tuple that can be stored and
/// merged. Its columns are named after the results, so the list may change between runs.
class Aggregates {
 public:
  /// From the param `aggregate`.
  explicit Aggregates(const Setup& setup);

  /// Its Admit must get each row before the methods below do.
  DistinctValues& Distinct() { return distinct_; }
  /// Whether every row changes the results.
  bool CountsRows() const { return !row_counts_.empty(); }

  const Layout& PartialLayout() const { return partial_; }
  const Layout& ResultLayout() const { return results_; }

  /// These two return a partial result that lives in `out`.
  TupleView OfRow(const Row& row, Timestamp time, TupleWriter& out) const;
  /// Where rows have the same time, those of `later` count as the later ones.
  TupleView Merge(TupleView earlier, TupleView later, TupleWriter& out) const;
  TupleView Copy(TupleView partial, TupleWriter& out) const;
  /// Whether each partial result fills a slot. Only then may the next two be used, which merge into
  /// `earlier` in place.
  bool IsFlat() const { return is_flat_; }
  void AddRow(SlotEditor earlier, const Row& row, Timestamp time) const;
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
    bool counts_rows = false;
    std::shared_ptr<Summary> summary;

    bool HasSecondSlot() const { return function >= Function::kMean && !summary; }
    bool AddsUp() const { return function <= Function::kSum || function == Function::kMean; }
    bool IsFlat() const;
  };
  /// The sum or an extreme of an integer column. With counts of rows, these are most aggregates.
  struct Quick {
    Column<int64_t> integers;
    size_t slot;
    Function function;

    /// `earlier` has no null.
    void Add(SlotEditor earlier, int64_t value) const;
  };
  /// The partial result of a flat aggregate, as its slots hold it.
  struct Slots {
    int64_t value;
    int64_t second;
  };

  void AddItem(const sql::SelectItem& item, const Setup& setup);
  void AddSummary(const std::string& function, std::shared_ptr<Summary> summary,
                  const std::string& name);
  void Add(Function function, sql::Expression argument, const std::string& name,
           const Setup& setup);
  void Classify(const Aggregate& added);
  static std::optional<Slots> SlotsOf(const Aggregate& aggregate, const Row& row, Timestamp time);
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
  static void MergeOne(const Aggregate& aggregate, TupleView earlier, TupleView later,
                       TupleWriter& out);
  static void CopyOne(const Aggregate& aggregate, TupleView from, TupleWriter& out);

  std::vector<Aggregate> all_;
  /// Each aggregate is also in one of these three. The first has only their slots.
  std::vector<size_t> row_counts_;
  std::vector<Quick> quick_;
  std::vector<Aggregate> others_;
  /// The sums among them that can overflow.
  std::vector<Quick> quick_sums_;
  std::vector<Aggregate> other_sums_;
  DistinctValues distinct_;
  Layout partial_;
  Layout results_;
  bool is_flat_ = true;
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
