#include "handlers/aggregates.h"

#include <algorithm>

namespace tailrace::builtin {
namespace {

constexpr std::array<std::string_view, 7> kFunctionNames = {"count", "sum",   "min", "max",
                                                            "mean",  "first", "last"};

bool IsHeldAsInteger(sql::Kind kind) {
  return kind == sql::Kind::kInteger || kind == sql::Kind::kTimestamp || kind == sql::Kind::kDate ||
         kind == sql::Kind::kBool;
}

}  // namespace

Aggregates Aggregates::Read(sql::Parser& parser) {
  Aggregates aggregates;
  do {
    aggregates.ReadOne(parser);
  } while (parser.GetTokens().Take(","));
  return aggregates;
}

void Aggregates::ReadOne(sql::Parser& parser) {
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
  Add(function, std::move(argument), name);
}

void Aggregates::Add(Function function, sql::Expression argument, const std::string& name) {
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
  all_.push_back({function, std::move(argument), partial_.size(), type.GetKind()});
  results_.push_back({name, type});
  partial_.push_back({word + "_" + name, type});
  if (function == Function::kMean) partial_.push_back({"rows_" + name, ColumnType("int64")});
  if (function >= Function::kFirst) partial_.push_back({"time_" + name, ColumnType("timestamp")});
}

TupleView Aggregates::OfRow(const Row& row, Timestamp time, TupleWriter& out) const {
  out.Reset(partial_.size());
  for (const auto& [function, argument, slot, kind] : all_) {
    if (function == Function::kCount) {
      if (!(argument.literal ? IsNull(*argument.literal) : IsNull(argument.evaluate(row))))
        out.SetInt(slot, 1);
      continue;
    }
    const Any value = argument.evaluate(row);
    if (IsNull(value)) continue;
    partial_[slot].type.Write(out, slot, value);
    if (function == Function::kMean) out.SetInt(slot + 1, 1);
    if (function >= Function::kFirst) out.SetInt(slot + 1, time.time_since_epoch().count());
  }
  return out.View();
}

void Aggregates::CopyOne(const Aggregate& aggregate, TupleView from, TupleWriter& out) {
  const size_t slot = aggregate.slot;
  if (from.IsNull(slot)) return;
  if (IsHeldAsInteger(aggregate.kind) || aggregate.kind == sql::Kind::kReal) {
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

// Decimals and overflows go through the general rules, which also report what does not fit.
void Aggregates::AddUp(const Aggregate& aggregate, TupleView earlier, TupleView later,
                       TupleWriter& out) const {
  const size_t slot = aggregate.slot;
  if (int64_t sum = 0; aggregate.kind == sql::Kind::kInteger &&
                       !__builtin_add_overflow(earlier.Int(slot), later.Int(slot), &sum)) {
    out.SetInt(slot, sum);
  } else if (aggregate.kind == sql::Kind::kReal) {
    out.SetReal(slot, earlier.Real(slot) + later.Real(slot));
  } else {
    const ColumnType& type = partial_[slot].type;
    type.Write(out, slot, sql::Calculate('+', type.Read(earlier, slot), type.Read(later, slot)));
  }
  if (aggregate.HasSecondSlot()) out.SetInt(slot + 1, earlier.Int(slot + 1) + later.Int(slot + 1));
}

bool Aggregates::LaterWins(const Aggregate& aggregate, TupleView earlier, TupleView later) const {
  const size_t slot = aggregate.slot + (aggregate.HasSecondSlot() ? 1 : 0);
  const ColumnType& type = partial_[slot].type;
  const bool is_less =
      IsHeldAsInteger(type.GetKind())
          ? later.Int(slot) < earlier.Int(slot)
          : std::is_lt(sql::Compare(type.Read(later, slot), type.Read(earlier, slot)));
  return is_less ==
         (aggregate.function == Function::kMin || aggregate.function == Function::kFirst);
}

[[gnu::flatten]] TupleView Aggregates::Merge(TupleView earlier, TupleView later,
                                             TupleWriter& out) const {
  out.Reset(partial_.size());
  for (const Aggregate& aggregate : all_) {
    if (earlier.IsNull(aggregate.slot) || later.IsNull(aggregate.slot)) {
      CopyOne(aggregate, later.IsNull(aggregate.slot) ? earlier : later, out);
    } else if (aggregate.function <= Function::kSum || aggregate.function == Function::kMean) {
      AddUp(aggregate, earlier, later, out);
    } else {
      CopyOne(aggregate, LaterWins(aggregate, earlier, later) ? later : earlier, out);
    }
  }
  return out.View();
}

bool Aggregates::HasHeadroom(TupleView partial) const {
  // About an eight-thousandth of what int64 holds, and of 38 digits.
  constexpr Int128 kLargestInteger = Int128{1} << 50;
  constexpr Int128 kLargestUnscaled = Int128{1} << 113;
  return std::ranges::all_of(all_, [&](const Aggregate& sum) {
    if (sum.function != Function::kSum || sum.kind == sql::Kind::kReal || partial.IsNull(sum.slot))
      return true;
    const bool is_integer = sum.kind == sql::Kind::kInteger;
    const Int128 value = is_integer ? partial.Int(sum.slot) : partial.Unscaled(sum.slot);
    const Int128 largest = is_integer ? kLargestInteger : kLargestUnscaled;
    return value < largest && value > -largest;
  });
}

void Aggregates::AppendResults(TupleView partial, Values& results) const {
  for (const auto& [function, argument, slot, kind] : all_) {
    Any& result = results.emplace_back(partial_[slot].type.Read(partial, slot));
    if (function == Function::kCount && IsNull(result)) result = int64_t{0};
    if (function == Function::kMean && !IsNull(result))
      std::get<double>(result) /= static_cast<double>(partial.Int(slot + 1));
  }
}

}  // namespace tailrace::builtin
