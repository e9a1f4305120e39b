#pragma once

#include <array>

#include "handlers/sql/parser.h"

namespace tailrace::builtin {

/// A list such as `count(*) AS n, mean(temp)`. A partial result is a tuple that can be stored and
/// merged. Its columns are named after the results, so the list may change between runs.
class Aggregates {
 public:
  static Aggregates Read(sql::Parser& parser);

  const Layout& PartialLayout() const { return partial_; }
  const Layout& ResultLayout() const { return results_; }

  /// These two return a partial result that lives in `out`.
  TupleView OfRow(const Row& row, Timestamp time, TupleWriter& out) const;
  /// Where rows have the same time, those of `later` count as the later ones.
  TupleView Merge(TupleView earlier, TupleView later, TupleWriter& out) const;
  TupleView Copy(TupleView partial, TupleWriter& out) const;
  /// Whether its sums are so small that several thousand like it add up without an overflow.
  bool HasHeadroom(TupleView partial) const;
  void AppendResults(TupleView partial, Values& results) const;

 private:
  enum class Function : uint8_t { kCount, kSum, kMin, kMax, kMean, kFirst, kLast };
  struct Aggregate {
    Function function;
    sql::Expression argument;
    /// The index of its value among the partial results. The next index holds the count of a mean,
    /// or the time of a first or last.
    size_t slot;
    sql::Kind kind;

    bool HasSecondSlot() const { return function >= Function::kMean; }
  };

  void ReadOne(sql::Parser& parser);
  void Add(Function function, sql::Expression argument, const std::string& name);
  static void CopyOne(const Aggregate& aggregate, TupleView from, TupleWriter& out);
  void AddUp(const Aggregate& aggregate, TupleView earlier, TupleView later,
             TupleWriter& out) const;
  bool LaterWins(const Aggregate& aggregate, TupleView earlier, TupleView later) const;

  std::vector<Aggregate> all_;
  Layout partial_;
  Layout results_;
};

/// Merges partial results, the earliest first.
class Accumulator {
 public:
  /// `aggregates` must outlive it.
  explicit Accumulator(const Aggregates& aggregates) : aggregates_(aggregates) {}

  void Clear() { merged_ = 0; }
  void Add(TupleView later) {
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
