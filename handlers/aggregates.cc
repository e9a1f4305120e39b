#include "handlers/aggregates.h"

#include <algorithm>
#include <bit>

#include "handlers/params.h"
#include "handlers/sql/exact.h"
#include "handlers/sql/functions.h"

namespace tailrace::builtin {
namespace {

constexpr std::array<std::string_view, 7> kFunctionNames = {"count", "sum",   "min", "max",
                                                            "mean",  "first", "last"};

// Below about an eight-thousandth of 38 digits.
bool IsSmallUnscaled(Int128 value) {
  return value < Int128{1} << 113 && value > -(Int128{1} << 113);
}

double AsReal(int64_t slot) { return std::bit_cast<double>(slot); }

int64_t Sum(int64_t a, int64_t b) { return sql::Exactly<'+'>(a, b); }

}  // namespace

bool Aggregates::Aggregate::IsFlat() const { return sql::FillsSlot(kind); }

Aggregates::Aggregates(const Setup& setup) {
  ReadParam(setup, "aggregate", "count(*)", [&](std::string text) {
    for (const sql::SelectItem& item : sql::ParseSelectList(std::move(text))) AddItem(item, setup);
  });
}

void Aggregates::AddItem(const sql::SelectItem& item, const Setup& setup) {
  constexpr const char* kWanted =
      "each item must be one call of count, sum, min, max, mean, first, last, max_by, min_by, "
      "stddev "
      "or variance. To compute with their results, add a `select`";
  const bool has_filter = item.syntax.IsCall("FILTER");
  const sql::Syntax& call = has_filter ? item.syntax.children[0] : item.syntax;
  if (call.kind != sql::Syntax::Kind::kCall || std::islower(call.text[0]) == 0)
    throw HandlerError(kWanted);
  const bool is_distinct = !call.children.empty() && call.children[0].IsCall("DISTINCT");
  sql::Scope scope(setup);
  sql::Expressions arguments;
  for (const sql::Syntax& child : (is_distinct ? call.children[0] : call).children)
    arguments.push_back(scope.Bind(child));
  std::string name = item.name;
  if (name.empty() && (has_filter || (!arguments.empty() && arguments[0].name.empty())))
    throw HandlerError(std::format("this {} needs AS and a name for its column", call.text));
  if (name.empty())
    name = call.text + (is_distinct ? "_distinct" : "") +
           (arguments.empty() ? "" : "_" + arguments[0].name);
  if (arguments.empty()) arguments.push_back(sql::Literal(sql::BoolType(), sql::Datum(true)));
  if (has_filter) {
    arguments[0] = sql::Call("CASE", scope.Bind(item.syntax.children[1]), std::move(arguments[0]),
                             sql::Literal(ColumnType("null"), {}));
  }
  if (is_distinct) arguments[0] = distinct_.Add(setup, name, std::move(arguments[0]));
  if (std::unique_ptr<Summary> summary = MakeSummary(call.text, arguments))
    return AddSummary(call.text, std::move(summary), name);
  const auto* const found =
      std::ranges::find(kFunctionNames, call.text == "avg" ? "mean" : call.text);
  if (found == kFunctionNames.end()) throw HandlerError(kWanted);
  if (arguments.size() != 1)
    throw HandlerError(std::format("{} cannot take {} arguments", call.text, arguments.size()));
  Add(static_cast<Function>(found - kFunctionNames.begin()), std::move(arguments[0]), name, setup);
}

void Aggregates::AddSummary(const std::string& function, std::shared_ptr<Summary> summary,
                            const std::string& name) {
  results_.push_back({name, summary->result_type});
  partial_.push_back({function + "_" + name, summary->partial_type});
  sql::Expression of_row{summary->partial_type,
                         [summary](sql::Frame frame) { return summary->OfRow(*frame); }};
  all_.emplace_back(Function::kSummary, std::move(of_row), partial_.size() - 1, sql::Kind::kNested)
      .summary = std::move(summary);
  others_.push_back(all_.back());
  is_flat_ = false;
}

void Aggregates::Add(Function function, sql::Expression argument, const std::string& name,
                     const Setup& setup) {
  const std::string column = argument.field ? argument.name : "";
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
  added.counts_rows = function == Function::kCount && added.argument.is_literal &&
                      !added.argument.evaluate(nullptr).IsNull();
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
  const sql::Datum value = argument(row.AsTuple());
  if (value.IsNull()) return std::nullopt;
  return Slots{counts ? 1 : value.Int(), second};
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
    } else if (const sql::Datum value = aggregate.argument(row.AsTuple()); !value.IsNull()) {
      out.SetText(slot, value.Text());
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
                          TupleWriter& out) {
  const size_t slot = aggregate.slot;
  if (earlier.IsNull(slot) || later.IsNull(slot))
    return CopyOne(aggregate, later.IsNull(slot) ? earlier : later, out);
  if (aggregate.summary)
    return out.SetText(slot,
                       aggregate.summary->Merge(earlier.Nested(slot), later.Nested(slot)).Text());
  if (aggregate.AddsUp())
    return out.SetUnscaled(slot, sql::Exactly<'+'>(earlier.Unscaled(slot), later.Unscaled(slot)));
  const bool is_less = aggregate.HasSecondSlot()
                           ? later.Int(slot + 1) < earlier.Int(slot + 1)
                           : std::is_lt(sql::Compare(aggregate.kind, sql::Datum(later.Text(slot)),
                                                     sql::Datum(earlier.Text(slot))));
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
    const sql::Datum value = sum.argument(row.AsTuple());
    return value.IsNull() || (sum.kind == sql::Kind::kInteger ? IsSmall(value.Int())
                                                              : IsSmallUnscaled(value.Unscaled()));
  });
}

void Aggregates::WriteResults(TupleView partial, TupleWriter& results, size_t first) const {
  for (size_t i = 0; i < all_.size(); ++i) {
    const Aggregate& aggregate = all_[i];
    sql::Datum result = sql::Datum::Read(partial, aggregate.slot, aggregate.kind);
    if (result.IsNull()) {
      if (aggregate.function == Function::kCount) result = sql::Datum(int64_t{0});
    } else if (aggregate.function == Function::kMean) {
      result = sql::Datum(result.Real() / static_cast<double>(partial.Int(aggregate.slot + 1)));
    } else if (aggregate.summary) {
      result = aggregate.summary->ResultOf(result.Nested());
    }
    result.Write(results, first + i, results_[i].type.GetKind());
  }
}

}  // namespace tailrace::builtin
