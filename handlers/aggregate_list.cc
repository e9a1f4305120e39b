// The methods of Aggregates that read the param.

#include <algorithm>

#include "handlers/aggregates.h"
#include "handlers/params.h"
#include "handlers/sql/functions.h"

namespace tailrace::builtin {
namespace {

constexpr std::array<std::string_view, 7> kFunctionNames = {"count", "sum",   "min", "max",
                                                            "mean",  "first", "last"};
constexpr const char* kWantedItem =
    "each item must be one call of count, sum, min, max, mean, first, last, max_by, min_by, "
    "stddev, "
    "variance, array_agg, approx_count_distinct, approx_percentile, or one of the operator's "
    "`functions`. To compute with their results, add a `select`";

const sql::Syntax& WithoutFilter(const sql::Syntax& item) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): no caller passes a temporary
  return item.IsCall("FILTER") ? item.children[0] : item;
}

bool HasDistinct(const sql::Syntax& call) {
  return !call.children.empty() && call.children[0].IsCall("DISTINCT");
}

bool CallsAggregate(const sql::Syntax& syntax) {
  const bool is_one = syntax.kind == sql::Syntax::Kind::kCall &&
                      (syntax.text == "avg" || std::ranges::contains(kFunctionNames, syntax.text));
  return is_one || std::ranges::any_of(syntax.children, CallsAggregate);
}

std::string DefaultName(const sql::Syntax& item, sql::Scope& scope) {
  const sql::Syntax& call = WithoutFilter(item);
  const std::vector<sql::Syntax>& arguments =
      (HasDistinct(call) ? call.children[0] : call).children;
  const std::string column = arguments.empty() ? "" : scope.Bind(arguments[0]).name;
  if (item.IsCall("FILTER") || (!arguments.empty() && column.empty()))
    throw HandlerError(std::format("this {} needs AS and a name for its column", call.text));
  return call.text + (HasDistinct(call) ? "_distinct" : "") + (column.empty() ? "" : "_" + column);
}

}  // namespace

Aggregates::Aggregates(const Setup& setup, bool are_for_sessions) : distinct_(are_for_sessions) {
  ReadParam(setup, "aggregate", "count(*)", [&](std::string text) {
    for (const sql::SelectItem& item : sql::ParseSelectList(std::move(text))) AddItem(item, setup);
    distinct_.Declare(setup);
  });
}

void Aggregates::AddItem(const sql::SelectItem& item, const Setup& setup) {
  const sql::Syntax& call = WithoutFilter(item.syntax);
  if (call.kind != sql::Syntax::Kind::kCall || std::islower(call.text[0]) == 0 ||
      std::ranges::any_of(call.children, CallsAggregate))
    throw HandlerError(kWantedItem);
  sql::Scope scope(setup);
  const std::string name = item.name.empty() ? DefaultName(item.syntax, scope) : item.name;
  Arguments arguments = BindArguments(item.syntax, name, scope);
  const bool is_distinct = arguments.is_distinct;
  std::unique_ptr<Summary> summary = MakeUserSummary(setup, call.text, arguments.all);
  if (!summary) summary = MakeExactSummary(call.text, arguments.all);
  if (!summary) summary = MakeSketch(call.text, arguments.all);
  if (summary) {
    AddSummary(call.text, std::move(summary), name);
  } else {
    const auto* const found =
        std::ranges::find(kFunctionNames, call.text == "avg" ? "mean" : call.text);
    if (found == kFunctionNames.end()) throw HandlerError(kWantedItem);
    RequireArguments(call.text, arguments.all, 1);
    Add(static_cast<Function>(found - kFunctionNames.begin()), std::move(arguments), name, setup);
  }
  all_.back().is_distinct = is_distinct;
}

Aggregates::Arguments Aggregates::BindArguments(const sql::Syntax& item, const std::string& name,
                                                sql::Scope& scope) {
  const sql::Syntax& call = WithoutFilter(item);
  Arguments bound{.is_distinct = HasDistinct(call)};
  if (item.IsCall("FILTER")) bound.gate = filters_.Add(item.children[1], scope);
  if (bound.is_distinct) {
    DistinctValues::Admitted admitted =
        distinct_.Add(name, call.children[0].children[0], scope, bound.gate);
    bound.all.push_back(std::move(admitted.value));
    bound.gate = admitted.is_new;
  } else {
    for (const sql::Syntax& child : call.children) bound.all.push_back(scope.Bind(child));
  }
  if (bound.all.empty()) bound.all.push_back(sql::Literal(sql::BoolType(), sql::Datum(true)));
  sql::Expression& first = bound.all[0];
  if (first.GetKind() == sql::Kind::kNull)
    throw HandlerError(std::format("there is no {} of null", call.text));
  bound.has_value = bound.is_distinct || (first.is_literal && !first.evaluate(nullptr).IsNull());
  if (bound.gate == nullptr) return bound;
  has_gates_ = true;
  first = {first.type, [gate = bound.gate, evaluate = std::move(first.evaluate)](sql::Frame frame) {
             return *gate ? evaluate(frame) : sql::Datum();
           }};
  return bound;
}

void Aggregates::AddSummary(const std::string& function, std::shared_ptr<Summary> summary,
                            const std::string& name) {
  const sql::Expression unused{summary->partial_type};
  results_.push_back({name, summary->result_type});
  all_.emplace_back(Function::kSummary, unused, partial_.size(), sql::Kind::kNested).summary =
      std::move(summary);
  partial_.push_back({function + "_" + name, unused.type});
  wide_.push_back(all_.back());
}

void Aggregates::Add(Function function, Arguments arguments, const std::string& name,
                     const Setup& setup) {
  sql::Expression argument = std::move(arguments.all[0]);
  const std::string column = argument.field ? argument.name : "";
  const std::string word(kFunctionNames.at(static_cast<size_t>(function)));
  const bool is_ordered = function == Function::kMin || function == Function::kMax;
  const sql::Kind kind = argument.type.GetKind();
  if (is_ordered && kind == sql::Kind::kNested)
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
  const bool is_number = kind == sql::Kind::kInteger || kind == sql::Kind::kReal;
  if (!column.empty() && is_number && function != Function::kCount) {
    if (added.kind == sql::Kind::kInteger) added.integers = setup.Column<int64_t>(column);
    if (added.kind == sql::Kind::kReal) added.reals = setup.Column<double>(column);
  }
  Classify(added, arguments);
  results_.push_back({name, type});
  partial_.push_back({word + "_" + name, type});
  if (function == Function::kMean) partial_.push_back({"rows_" + name, ColumnType("int64")});
  if (function >= Function::kFirst) partial_.push_back({"time_" + name, ColumnType("timestamp")});
}

void Aggregates::Classify(const Aggregate& added, const Arguments& arguments) {
  const bool is_sum = added.function == Function::kSum;
  (added.IsFlat() ? flat_ : wide_).push_back(added);
  if (added.function == Function::kCount && arguments.has_value) {
    if (arguments.gate == nullptr) return row_counts_.push_back(added.slot);
    gated_counts_.push_back({added.slot, arguments.gate});
  } else if (added.integers && !added.HasSecondSlot()) {
    quick_.push_back({*added.integers, added.slot, added.function});
    if (is_sum) quick_sums_.push_back(quick_.back());
  } else {
    if (added.IsFlat()) others_.push_back(added);
    if (is_sum && added.kind != sql::Kind::kReal) other_sums_.push_back(added);
  }
}

}  // namespace tailrace::builtin
