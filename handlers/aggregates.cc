#include "handlers/aggregates.h"

#include <algorithm>
#include <bit>

#include "handlers/sql/exact.h"

namespace tailrace::builtin {
namespace {

TupleView TupleOf(const Row* row) { return row == nullptr ? TupleView() : row->AsTuple(); }

// Below about an eight-thousandth of 38 digits.
bool IsSmallUnscaled(Int128 value) {
  return value < Int128{1} << 113 && value > -(Int128{1} << 113);
}

double AsReal(int64_t slot) { return std::bit_cast<double>(slot); }

int64_t Sum(int64_t a, int64_t b) { return sql::Exactly<'+'>(a, b); }

}  // namespace

// Without a row, the argument must be DISTINCT.
std::optional<Aggregates::Slots> Aggregates::SlotsOf(const Aggregate& aggregate, const Row* row,
                                                     Timestamp time) {
  const int64_t second =
      aggregate.function == Function::kMean ? 1 : time.time_since_epoch().count();
  const auto of_number = [&](auto number) { return Slots{std::bit_cast<int64_t>(number), second}; };
  if (row != nullptr && aggregate.integers) return (*row)[*aggregate.integers].transform(of_number);
  if (row != nullptr && aggregate.reals) return (*row)[*aggregate.reals].transform(of_number);
  const sql::Datum value = aggregate.argument(TupleOf(row));
  // A null in a partial result would keep its rows off the quick way.
  if (aggregate.function == Function::kCount) return Slots{value.IsNull() ? 0 : 1, second};
  return value.IsNull() ? std::nullopt : std::optional(Slots{value.Int(), second});
}

std::optional<Aggregates::Slots> Aggregates::SlotsOf(const Aggregate& aggregate,
                                                     TupleView partial) {
  const size_t slot = aggregate.slot;
  if (partial.IsNull(slot)) return std::nullopt;
  return Slots{partial.Int(slot), aggregate.HasSecondSlot() ? partial.Int(slot + 1) : 0};
}

Aggregates::Slots Aggregates::Combine(const Aggregate& aggregate, Slots earlier, Slots later) {
  const bool is_real = aggregate.kind == sql::Kind::kReal;
  if (aggregate.AddsUp()) {
    return {is_real ? std::bit_cast<int64_t>(AsReal(earlier.value) + AsReal(later.value))
                    : Sum(earlier.value, later.value),
            aggregate.HasSecondSlot() ? earlier.second + later.second : 0};
  }
  if (aggregate.HasSecondSlot())
    return (later.second < earlier.second) == (aggregate.function == Function::kFirst) ? later
                                                                                       : earlier;
  const bool is_less = is_real ? std::is_lt(sql::Compare(sql::Kind::kReal, sql::Datum(later.value),
                                                         sql::Datum(earlier.value)))
                               : later.value < earlier.value;
  return is_less == (aggregate.function == Function::kMin) ? later : earlier;
}

// `earlier` is a TupleWriter or a SlotEditor.
void Aggregates::MergeSlots(const Aggregate& aggregate, auto& earlier, std::optional<Slots> later) {
  if (!later) return;
  const std::optional<Slots> before = SlotsOf(aggregate, earlier.View());
  const Slots merged = before ? Combine(aggregate, *before, *later) : *later;
  earlier.SetInt(aggregate.slot, merged.value);
  if (aggregate.HasSecondSlot()) earlier.SetInt(aggregate.slot + 1, merged.second);
}

void Aggregates::Quick::Add(SlotEditor earlier, int64_t value) const {
  const int64_t before = earlier.View().Int(slot);
  if (function == Function::kMin) return earlier.Replace(slot, std::min(before, value));
  if (function == Function::kMax) return earlier.Replace(slot, std::max(before, value));
  earlier.Replace(slot, Sum(before, value));
}

[[gnu::flatten]] bool Aggregates::AddRow(SlotEditor earlier, const Row& row, Timestamp time,
                                         TupleWriter& out) const {
  if (earlier.HasNulls()) {
    AddRowSlowly(flat_, earlier, row, time);
  } else {
    for (const size_t slot : row_counts_) earlier.Replace(slot, earlier.View().Int(slot) + 1);
    for (const auto& [slot, gate] : gated_counts_)
      earlier.Replace(slot, earlier.View().Int(slot) + (*gate ? 1 : 0));
    for (const Quick& quick : quick_) {
      if (const std::optional<int64_t> value = row[quick.integers]) quick.Add(earlier, *value);
    }
    if (!others_.empty()) AddRowSlowly(others_, earlier, row, time);
  }
  return wide_.empty() || AddRowToWide(earlier, row, time, out);
}

[[gnu::noinline]] bool Aggregates::AddRowToWide(SlotEditor earlier, const Row& row, Timestamp time,
                                                TupleWriter& out) const {
  bool is_in_place = true;
  for (const Aggregate& aggregate : wide_) {
    const Wide before = WideOf(aggregate, earlier.View());
    const Wide after = Combine(aggregate, before, WideOf(aggregate, &row, time));
    if (is_in_place && before.value.IsNull() == after.value.IsNull() &&
        before.value.Text().size() == after.value.Text().size()) {
      if (after.value.IsNull()) continue;
      earlier.ReplaceText(aggregate.slot, after.value.Text());
      if (aggregate.HasSecondSlot()) earlier.Replace(aggregate.slot + 1, after.time);
      continue;
    }
    if (std::exchange(is_in_place, false)) {
      out.Reset(partial_.size());
      for (const Aggregate& done : all_) {
        if (done.IsFlat() || done.slot < aggregate.slot) CopyOne(done, earlier.View(), out);
      }
    }
    Write(aggregate, after, out);
  }
  return is_in_place;
}

[[gnu::noinline, gnu::flatten]] void Aggregates::AddRowSlowly(std::span<const Aggregate> some,
                                                              SlotEditor earlier, const Row& row,
                                                              Timestamp time) {
  for (const Aggregate& aggregate : some)
    MergeSlots(aggregate, earlier, SlotsOf(aggregate, &row, time));
}

[[gnu::flatten]] void Aggregates::MergeInto(SlotEditor earlier, TupleView later) const {
  if (earlier.HasNulls() || SlotEditor::HasNulls(later)) return MergeSlowly(all_, earlier, later);
  for (const size_t slot : row_counts_)
    earlier.Replace(slot, earlier.View().Int(slot) + later.Int(slot));
  for (const GatedCount& count : gated_counts_)
    earlier.Replace(count.slot, earlier.View().Int(count.slot) + later.Int(count.slot));
  for (const Quick& quick : quick_) quick.Add(earlier, later.Int(quick.slot));
  if (!others_.empty()) MergeSlowly(others_, earlier, later);
}

[[gnu::noinline, gnu::flatten]] void Aggregates::MergeSlowly(std::span<const Aggregate> some,
                                                             SlotEditor earlier, TupleView later) {
  for (const Aggregate& aggregate : some) MergeSlots(aggregate, earlier, SlotsOf(aggregate, later));
}

void Aggregates::StartWith(const Aggregate& aggregate, const Row* row, Timestamp time,
                           TupleWriter& out) {
  if (aggregate.IsFlat()) return MergeSlots(aggregate, out, SlotsOf(aggregate, row, time));
  Write(aggregate, WideOf(aggregate, row, time), out);
}

TupleView Aggregates::OfRow(const Row& row, Timestamp time, TupleWriter& out) const {
  out.Reset(partial_.size());
  for (const Aggregate& aggregate : all_) StartWith(aggregate, &row, time, out);
  return out.View();
}

TupleView Aggregates::OfDistinctValue(Timestamp time, TupleWriter& out) const {
  out.Reset(partial_.size());
  for (const Aggregate& aggregate : all_) {
    if (aggregate.is_distinct) StartWith(aggregate, nullptr, time, out);
  }
  return out.View();
}

void Aggregates::CopyOne(const Aggregate& aggregate, TupleView from, TupleWriter& out) {
  const size_t slot = aggregate.slot;
  if (from.IsNull(slot)) return;
  if (aggregate.IsFlat()) {
    out.SetInt(slot, from.Int(slot));
  } else {
    out.SetText(slot, from.Text(slot));
  }
  if (aggregate.HasSecondSlot()) out.SetInt(slot + 1, from.Int(slot + 1));
}

TupleView Aggregates::Copy(TupleView partial, TupleWriter& out) const {
  out.Reset(partial_.size());
  for (const Aggregate& aggregate : all_) CopyOne(aggregate, partial, out);
  return out.View();
}

Aggregates::Wide Aggregates::WideOf(const Aggregate& aggregate, const Row* row, Timestamp time) {
  return {aggregate.summary ? aggregate.summary->OfRow(TupleOf(row), time)
                            : aggregate.argument(TupleOf(row)),
          time.time_since_epoch().count()};
}

Aggregates::Wide Aggregates::WideOf(const Aggregate& aggregate, TupleView partial) {
  return {sql::Datum::Read(partial, aggregate.slot, aggregate.kind),
          aggregate.HasSecondSlot() ? partial.Int(aggregate.slot + 1) : 0};
}

void Aggregates::Write(const Aggregate& aggregate, Wide wide, TupleWriter& out) {
  if (wide.value.IsNull()) return;
  out.SetText(aggregate.slot, wide.value.Text());
  if (aggregate.HasSecondSlot()) out.SetInt(aggregate.slot + 1, wide.time);
}

// A mean is always flat.
Aggregates::Wide Aggregates::Combine(const Aggregate& aggregate, Wide earlier, Wide later) const {
  if (earlier.value.IsNull() || later.value.IsNull()) return later.value.IsNull() ? earlier : later;
  if (aggregate.summary)
    return {aggregate.summary->Merge(earlier.value.Nested(), later.value.Nested())};
  if (aggregate.AddsUp()) {
    decimal_sum_ = sql::Exactly<'+'>(earlier.value.Unscaled(), later.value.Unscaled());
    return {sql::Datum::OfDecimal(decimal_sum_)};
  }
  const bool is_less = aggregate.HasSecondSlot()
                           ? later.time < earlier.time
                           : std::is_lt(sql::Compare(aggregate.kind, later.value, earlier.value));
  const bool wants_least =
      aggregate.function == Function::kMin || aggregate.function == Function::kFirst;
  return is_less == wants_least ? later : earlier;
}

TupleView Aggregates::Merge(TupleView earlier, TupleView later, TupleWriter& out) const {
  out.Reset(partial_.size());
  for (const Aggregate& aggregate : all_) {
    if (aggregate.IsFlat()) {
      CopyOne(aggregate, earlier, out);
      MergeSlots(aggregate, out, SlotsOf(aggregate, later));
    } else {
      Write(aggregate, Combine(aggregate, WideOf(aggregate, earlier), WideOf(aggregate, later)),
            out);
    }
  }
  return out.View();
}

[[gnu::noinline]] bool Aggregates::HaveOtherSumsHeadroom(TupleView partial) const {
  return std::ranges::all_of(other_sums_, [&](const Aggregate& sum) {
    return partial.IsNull(sum.slot) ||
           (sum.kind == sql::Kind::kInteger ? IsSmall(partial.Int(sum.slot))
                                            : IsSmallUnscaled(partial.Unscaled(sum.slot)));
  });
}

[[gnu::noinline]] bool Aggregates::HaveOtherSumsHeadroom(const Row& row) const {
  return std::ranges::all_of(other_sums_, [&](const Aggregate& sum) {
    const sql::Datum value = sum.argument(row.AsTuple());
    return value.IsNull() || (sum.kind == sql::Kind::kInteger ? IsSmall(value.Int())
                                                              : IsSmallUnscaled(value.Unscaled()));
  });
}

[[gnu::flatten]] void Aggregates::WriteResults(TupleView partial, TupleWriter& results,
                                               size_t first) const {
  const bool has_nulls = SlotEditor::HasNulls(partial);
  for (size_t i = 0; const Aggregate& aggregate : all_) {
    const size_t field = first + i++;
    if (!has_nulls && aggregate.function <= Function::kMax && aggregate.IsFlat()) {
      results.SetInt(field, partial.Int(aggregate.slot));
      continue;
    }
    sql::Datum result = sql::Datum::Read(partial, aggregate.slot, aggregate.kind);
    if (result.IsNull()) {
      if (aggregate.function == Function::kCount) result = sql::Datum(int64_t{0});
      if (aggregate.summary) result = aggregate.summary->ResultOfNoRows();
    } else if (aggregate.function == Function::kMean) {
      result = sql::Datum(result.Real() / static_cast<double>(partial.Int(aggregate.slot + 1)));
    } else if (aggregate.summary) {
      result = aggregate.summary->ResultOf(result.Nested());
    }
    result.Write(results, field, results_[field - first].type.GetKind());
  }
}

}  // namespace tailrace::builtin
