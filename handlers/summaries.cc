#include "handlers/summaries.h"

#include <algorithm>
#include <format>

namespace tailrace::builtin {
namespace {

using sql::Datum;

// Of rows that are equal in the order, it takes the one with the least value, so that the result
// does not depend on their arrival.
class ValueAtExtreme : public Summary {
 public:
  ValueAtExtreme(sql::Expression value, sql::Expression order, bool wants_greatest)
      : Summary(
            ColumnType(std::format("struct<value:{},by:{}>", value.type.Name(), order.type.Name())),
            value.type),
        value_(std::move(value)),
        order_(std::move(order)),
        wants_greatest_(wants_greatest) {
    if (order_.GetKind() == sql::Kind::kNested)
      throw HandlerError(std::format("values of {} have no order", order_.type.Name()));
  }

  Datum OfRow(TupleView row, Timestamp /*time*/) override {
    const Datum value = value_(row);
    const Datum order = value.IsNull() ? value : order_(row);
    if (order.IsNull()) return {};
    tuple_.Reset(2);
    value.Write(tuple_, 0, value_.GetKind());
    order.Write(tuple_, 1, order_.GetKind());
    return Datum(tuple_.View().Encoded());
  }

  Datum Merge(TupleView earlier, TupleView later) override {
    const auto compare = [&](size_t field, sql::Kind kind) {
      return sql::Compare(kind, Datum::Read(later, field, kind), Datum::Read(earlier, field, kind));
    };
    const std::strong_ordering order = compare(1, order_.GetKind());
    const bool takes_later = std::is_eq(order) ? std::is_lt(compare(0, value_.GetKind()))
                                               : std::is_gt(order) == wants_greatest_;
    return Datum((takes_later ? later : earlier).Encoded());
  }

  Datum ResultOf(TupleView partial) override { return Datum::Read(partial, 0, value_.GetKind()); }

 private:
  sql::Expression value_;
  sql::Expression order_;
  bool wants_greatest_;
  TupleWriter tuple_;
};

// It keeps the squared distances from the mean, since plain sums of squares cancel out.
class Spread : public Summary {
 public:
  Spread(sql::Expression value, bool is_root, bool is_of_sample)
      : Summary(ColumnType("struct<rows:int64,mean:double,squares:double>"), ColumnType("double")),
        value_(std::move(value)),
        is_root_(is_root),
        is_of_sample_(is_of_sample) {}

  Datum OfRow(TupleView row, Timestamp /*time*/) override {
    const Datum value = value_(row);
    return value.IsNull() ? value : Partial(1, value.Real(), 0);
  }

  Datum Merge(TupleView earlier, TupleView later) override {
    const int64_t rows = earlier.Int(0) + later.Int(0);
    const double share = static_cast<double>(later.Int(0)) / static_cast<double>(rows);
    const double distance = later.Real(1) - earlier.Real(1);
    const double between = distance * distance * static_cast<double>(earlier.Int(0)) * share;
    return Partial(rows, earlier.Real(1) + (distance * share),
                   earlier.Real(2) + later.Real(2) + between);
  }

  Datum ResultOf(TupleView partial) override {
    const int64_t divisor = partial.Int(0) - (is_of_sample_ ? 1 : 0);
    if (divisor == 0) return {};
    const double variance = partial.Real(2) / static_cast<double>(divisor);
    return Datum(is_root_ ? std::sqrt(variance) : variance);
  }

 private:
  Datum Partial(int64_t rows, double mean, double squares) {
    tuple_.Reset(3);
    tuple_.SetInt(0, rows);
    tuple_.SetReal(1, mean);
    tuple_.SetReal(2, squares);
    return Datum(tuple_.View().Encoded());
  }

  sql::Expression value_;
  bool is_root_;
  bool is_of_sample_;
  TupleWriter tuple_;
};

// The values in the order of their rows' times, and of those only the last `most`.
class Collected : public Summary {
 public:
  Collected(sql::Expression value, size_t most)
      : Summary(ColumnType(std::format("struct<times:list<timestamp>,values:list<{}>>",
                                       value.type.Name())),
                ColumnType(std::format("list<{}>", value.type.Name()))),
        value_(std::move(value)),
        most_(most) {}

  Datum OfRow(TupleView row, Timestamp time) override {
    const Datum value = value_(row);
    if (value.IsNull()) return value;
    times_.Reset(1);
    values_.Reset(1);
    times_.SetInt(0, time.time_since_epoch().count());
    value.Write(values_, 0, value_.GetKind());
    return Partial();
  }

  Datum Merge(TupleView earlier, TupleView later) override {
    const std::array times = {earlier.Nested(0), later.Nested(0)};
    const std::array values = {earlier.Nested(1), later.Nested(1)};
    std::array left = {times[0].Count(), times[1].Count()};
    size_t place = std::min(left[0] + left[1], most_);
    times_.Reset(place);
    values_.Reset(place);
    while (place-- > 0) {
      const bool takes_later =
          left[0] == 0 || (left[1] > 0 && times[1].Int(left[1] - 1) >= times[0].Int(left[0] - 1));
      const size_t side = takes_later ? 1 : 0;
      times_.SetInt(place, times[side].Int(--left[side]));
      Datum::Read(values[side], left[side], value_.GetKind())
          .Write(values_, place, value_.GetKind());
    }
    return Partial();
  }

  Datum ResultOf(TupleView partial) override { return Datum(partial.Text(1)); }

 private:
  Datum Partial() {
    tuple_.Reset(2);
    tuple_.SetNested(0, times_.View());
    tuple_.SetNested(1, values_.View());
    return Datum(tuple_.View().Encoded());
  }

  sql::Expression value_;
  size_t most_;
  TupleWriter times_;
  TupleWriter values_;
  TupleWriter tuple_;
};

std::unique_ptr<Summary> MakeCollected(sql::Expressions& arguments) {
  int64_t most = INT64_MAX;
  if (arguments.size() > 1) {
    RequireArguments("array_agg", arguments, 2);
    most = sql::RequireLiteral(arguments[1], sql::Kind::kInteger, "array_agg's length").Int();
  }
  if (most < 1) throw HandlerError("array_agg's length must be 1 or more");
  return std::make_unique<Collected>(std::move(arguments[0]), most);
}

}  // namespace

std::unique_ptr<Summary> MakeExactSummary(const std::string& function,
                                          sql::Expressions& arguments) {
  if (function == "array_agg") return MakeCollected(arguments);
  constexpr std::array<std::string_view, 6> kSpreads = {"stddev",   "stddev_samp", "stddev_pop",
                                                        "variance", "var_samp",    "var_pop"};
  const bool is_extreme = function == "max_by" || function == "min_by";
  if (!is_extreme && !std::ranges::contains(kSpreads, function)) return nullptr;
  RequireArguments(function, arguments, is_extreme ? 2 : 1);
  if (is_extreme) {
    return std::make_unique<ValueAtExtreme>(std::move(arguments[0]), std::move(arguments[1]),
                                            function == "max_by");
  }
  sql::RequireNumber(arguments[0], function);
  return std::make_unique<Spread>(sql::CastTo(std::move(arguments[0]), ColumnType("double")),
                                  function.starts_with("stddev"), !function.ends_with("pop"));
}

}  // namespace tailrace::builtin
