#include "fuzz/targets.h"
#include "handlers/sql/projection.h"
#include "handlers/sql/scope.h"

namespace tailrace::fuzz {
namespace {

// A row with a value in each simple column and a list, and a row of nulls.
std::array<TupleWriter, 2> RowsForExpressions() {
  std::array<TupleWriter, 2> rows;
  for (TupleWriter& row : rows) row.Reset(9);
  TupleWriter list;
  list.Reset(2);
  list.SetText(0, "é");
  rows[0].SetText(0, R"({"a": [1, "ß😀"]})");
  rows[0].SetInt(1, INT64_MIN);
  rows[0].SetReal(2, -2.5);
  rows[0].SetUnscaled(3, 1250);
  rows[0].SetInt(4, 1'711'846'800'000'001);
  rows[0].SetInt(5, -1);
  rows[0].SetInt(6, 1);
  rows[0].SetText(7, "\xFF");
  rows[0].SetNested(8, list.View());
  return rows;
}

}  // namespace

void Expressions(std::string_view input) try {
  static const std::array<TupleWriter, 2> kRows = RowsForExpressions();
  const Layout columns =
      sql::ChildrenOf(ColumnType(fmt::format("struct<{},items:list<string>>", kSimpleColumns)));
  sql::Scope scope({{"", columns, std::vector<bool>(columns.size())}});
  sql::Projection projection(scope.BindSelectList(sql::ParseSelectList(std::string(input))));
  for (const TupleWriter& row : kRows) {
    const std::string first(projection(row.View()).Encoded());
    Require(projection(row.View()).Encoded() == first, "a row gives the same values again");
  }
} catch (const HandlerError& error) {
  Require(*error.what() != 0, "a mistake is explained");
}

}  // namespace tailrace::fuzz
