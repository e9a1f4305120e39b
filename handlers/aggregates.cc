#include "handlers/aggregates.h"

#include <algorithm>
#include <bit>

namespace tailrace::builtin {
namespace {

constexpr std::array<std::string_view, 7> kFunctionNames = {"count", "sum",   "min", "max",
                                                            "mean",  "first", "last"};

bool IsHeldAsInteger(sql::Kind kind) {
  return kind == sql::Kind::kInteger || kind == sql::Kind::kTimestamp || kind == sql::Kind::kDate ||
         kind == sql::Kind::kBool;
}

// Below about an eight-thousandth of 38 digits.
bool IsSmallUnscaled(Int128 value) {
  return value < Int128{1} << 113 && value > -(Int128{1} << 113);
}

double AsReal(int64_t slot) { return std::bit_cast<double>(slot); }

// The bits that a tuple's slot holds for a value that fills one.
int64_t AsSlot(const Any& value) {
  if (const auto* real = std::get_if<double>(&value)) return std::bit_cast<int64_t>(*real);
  if (const auto* time = std::get_if<Timestamp>(&value)) return time->time_since_epoch().count();
  if (const auto* date = std::get_if<Date>(&value)) return date->time_since_epoch().count();
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? 1 : 0;
  return std::get<int64_t>(value);
}

// An overflow goes through the general rules, which report it.
[[gnu::cold, gnu::noinline]] int64_t CheckedSum(int64_t a, int64_t b) {
  return std::get<int64_t>(sql::Calculate('+', a, b));
}

int64_t Sum(int64_t a, int64_t b) {
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? CheckedSum(a, b) : sum;
}

}  // namespace

bool Aggregates::Aggregate::IsFlat() const {
  return IsHeldAsInteger(kind) || kind == sql::Kind::kReal;
}

Aggregates Aggregates::Read(sql::Parser& parser, const Setup& setup) {
  Aggregates aggregates;
  do {
    aggregates.ReadOne(parser, setup);
  } while (parser.GetTokens().Take(","));
  return aggregates;
}

void Aggregates::ReadOne(sql::Parser& parser, const Setup& setup) {
  sql::Tokens& tokens = parser.GetTokens();
  const std::string word = sql::Lowercase(tokens.Peek().text);
  const auto* const found = std::ranges::find(kFunctionNames, word == "avg" ? "mean" : word);
  if (found == kFunctionNames.end()) tokens.Wanted("count, sum, min, max, mean, first or last");
  const auto function = static_cast<Function>(found - kFunctionNames.begin());
  tokens.Next();
  tokens.Expect("(");
  const bool counts_rows = function == Function::kCount && tokens.Take("*");
  sql::Expression argument =
      counts_rows ? sql::Literal(ColumnType("bool"), true) : parser.ReadExpression();
  tokens.Expect(")");
  std::string name = counts_rows ? word : word + "_" + argument.name;
  if (tokens.Take("AS")) {
    name = tokens.TakeName();
  } else if (!counts_rows && argument.name.empty()) {
    tokens.Wanted("AS and a name for the column");
  }
  Add(function, std::move(argument), name, setup);
}

void Aggregates::Add(Function function, sql::Expression argument, const std::string& name,
                     const Setup& setup) {
  const std::string column = argument.name;
  const std::string word(kFunctionNames.at(static_cast<size_t>(function)));
  const bool is_ordered = function == Function::kMin || function == Function::kMax;
  const sql::Kind kind = argument.type.GetKind();
  if (kind == sql::Kind::kNull || (is_ordered && kind == sql::Kind::kNested))
    throw HandlerError(std::format("there is no {} of {}", word, argument.type.Name()));
  if (function == Function::kSum || function == Function::kMean) {
    sql::RequireNumber(argument, word);
    const ColumnType sum =
        sql::CommonType(argument.type, ColumnType(function == Function::kSum ? "int64" : "double"));
    argument = sql::CastTo(std::move(argument), sum);
  }
  const ColumnType type = function == Function::kCount ? ColumnType("int64") : argument.type;
  Aggregate& added =
      all_.emplace_back(function, std::move(argument), partial_.size(), type.GetKind());
  is_flat_ &= added.IsFlat();
  const bool is_number = kind == sql::Kind::kInteger || kind == sql::Kind::kReal;
  if (!column.empty() && is_number && function != Function::kCount) {
    if (added.kind == sql::Kind::kInteger) added.integers = setup.Column<int64_t>(column);
    if (added.kind == sql::Kind::kReal) added.reals = setup.Column<double>(column);
  }
  const std::optional<Any>& literal = added.argument.literal;
  added.counts_rows = function == Function::kCount && literal && !IsNull(*literal);
  Classify(added);
  results_.push_back({name, type});
  partial_.push_back({word + "_" + name, type});
  if (function == Function::kMean) partial_.push_back({"rows_" + name, ColumnType("int64")});
  if (function >= Function::kFirst) partial_.push_back({"time_" + name, ColumnType("timestamp")});
}

void Aggregates::Classify(const Aggregate& added) {
  const bool is_sum = added.function == Function::kSum;
  if (added.counts_rows) {
    row_counts_.push_back(added.slot);
  } else if (added.integers && !added.HasSecondSlot()) {
    quick_.push_back({*added.integers, added.slot, added.function});
    if (is_sum) quick_sums_.push_back(quick_.back());
  } else {
    others_.push_back(added);
    if (is_sum && added.kind != sql::Kind::kReal) other_sums_.push_back(added);
  }
}

std::optional<Aggregates::Slots> Aggregates::SlotsOf(const Aggregate& aggregate, const Row& row,
                                                     Timestamp time) {
  const int64_t second =
      aggregate.function == Function::kMean ? 1 : time.time_since_epoch().count();
  const auto of_number = [&](auto number) { return Slots{std::bit_cast<int64_t>(number), second}; };
  if (aggregate.integers) return row[*aggregate.integers].transform(of_number);
  if (aggregate.reals) return row[*aggregate.reals].transform(of_number);
  const sql::Expression& argument = aggregate.argument;
  const bool counts = aggregate.function == Function::kCount;
  if (aggregate.counts_rows) return Slots{1, second};
  const Any value = argument.evaluate(row);
  if (IsNull(value)) return std::nullopt;
  return Slots{counts ? 1 : AsSlot(value), second};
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
  const bool is_less = is_real
                           ? std::is_lt(sql::Compare(AsReal(later.value), AsReal(earlier.value)))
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

[[gnu::flatten]] void Aggregates::AddRow(SlotEditor earlier, const Row& row, Timestamp time) const {
  if (earlier.HasNulls()) return AddRowSlowly(all_, earlier, row, time);
  for (const size_t slot : row_counts_) earlier.Replace(slot, earlier.View().Int(slot) + 1);
  for (const Quick& quick : quick_) {
    if (const std::optional<int64_t> value = row[quick.integers]) quick.Add(earlier, *value);
  }
  if (!others_.empty()) AddRowSlowly(others_, earlier, row, time);
}

[[gnu::noinline, gnu::flatten]] void Aggregates::AddRowSlowly(std::span<const Aggregate> some,
                                                              SlotEditor earlier, const Row& row,
                                                              Timestamp time) {
  for (const Aggregate& aggregate : some)
    MergeSlots(aggregate, earlier, SlotsOf(aggregate, row, time));
}

[[gnu::flatten]] void Aggregates::MergeInto(SlotEditor earlier, TupleView later) const {
  if (earlier.HasNulls() || SlotEditor::HasNulls(later)) return MergeSlowly(all_, earlier, later);
  for (const size_t slot : row_counts_)
    earlier.Replace(slot, earlier.View().Int(slot) + later.Int(slot));
  for (const Quick& quick : quick_) quick.Add(earlier, later.Int(quick.slot));
  if (!others_.empty()) MergeSlowly(others_, earlier, later);
}

[[gnu::noinline, gnu::flatten]] void Aggregates::MergeSlowly(std::span<const Aggregate> some,
                                                             SlotEditor earlier, TupleView later) {
  for (const Aggregate& aggregate : some) MergeSlots(aggregate, earlier, SlotsOf(aggregate, later));
}

TupleView Aggregates::OfRow(const Row& row, Timestamp time, TupleWriter& out) const {
  out.Reset(partial_.size());
  for (const Aggregate& aggregate : all_) {
    const size_t slot = aggregate.slot;
    if (aggregate.IsFlat()) {
      MergeSlots(aggregate, out, SlotsOf(aggregate, row, time));
    } else if (const Any value = aggregate.argument.evaluate(row); !IsNull(value)) {
      partial_[slot].type.Write(out, slot, value);
      if (aggregate.HasSecondSlot()) out.SetInt(slot + 1, time.time_since_epoch().count());
    }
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

// For an aggregate that is not flat. A mean always is.
void Aggregates::MergeOne(const Aggregate& aggregate, TupleView earlier, TupleView later,
                          TupleWriter& out) const {
  const size_t slot = aggregate.slot;
  if (earlier.IsNull(slot) || later.IsNull(slot))
    return CopyOne(aggregate, later.IsNull(slot) ? earlier : later, out);
  const ColumnType& type = partial_[slot].type;
  if (aggregate.AddsUp()) {
    return type.Write(out, slot,
                      sql::Calculate('+', type.Read(earlier, slot), type.Read(later, slot)));
  }
  const bool is_less =
      aggregate.HasSecondSlot()
          ? later.Int(slot + 1) < earlier.Int(slot + 1)
          : std::is_lt(sql::Compare(type.Read(later, slot), type.Read(earlier, slot)));
  const bool wants_least =
      aggregate.function == Function::kMin || aggregate.function == Function::kFirst;
  CopyOne(aggregate, is_less == wants_least ? later : earlier, out);
}

TupleView Aggregates::Merge(TupleView earlier, TupleView later, TupleWriter& out) const {
  out.Reset(partial_.size());
  for (const Aggregate& aggregate : all_) {
    if (aggregate.IsFlat()) {
      CopyOne(aggregate, earlier, out);
      MergeSlots(aggregate, out, SlotsOf(aggregate, later));
    } else {
      MergeOne(aggregate, earlier, later, out);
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
    const Any value = sum.argument.evaluate(row);
    if (const auto* integer = std::get_if<int64_t>(&value)) return IsSmall(*integer);
    return IsNull(value) ||
           IsSmallUnscaled(
               std::get<Decimal>(value).WithScale(sum.argument.type.Scale()).Unscaled());
  });
}

void Aggregates::AppendResults(TupleView partial, Values& results) const {
  for (const Aggregate& aggregate : all_) {
    const Function function = aggregate.function;
    const size_t slot = aggregate.slot;
    Any& result = results.emplace_back(partial_[slot].type.Read(partial, slot));
    if (function == Function::kCount && IsNull(result)) result = int64_t{0};
    if (function == Function::kMean && !IsNull(result))
      std::get<double>(result) /= static_cast<double>(partial.Int(slot + 1));
  }
}

}  // namespace tailrace::builtin
