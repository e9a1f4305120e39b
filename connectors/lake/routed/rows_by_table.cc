#include "connectors/lake/routed/rows_by_table.h"

#include <ranges>

namespace tailrace::lake {

Status RowsByTable::Add(const std::string& table, TupleView row) {
  held_bytes_ += tables_[table].held.Add(row);
  // A buffer's capacity may be twice its content.
  if (2 * held_bytes_ < memory_bytes_) return {};
  for (Rows& rows : std::views::values(tables_)) {
    const RowGroup held = std::exchange(rows.held, {});
    if (held.Bytes() == 0) continue;
    rows.runs.emplace_back(spilled_.Size(), held.Bytes());
    TRY(spilled_.Append(held.Encoded()));
  }
  held_bytes_ = 0;
  return {};
}

std::vector<std::string> RowsByTable::Tables() const {
  return std::views::keys(tables_) | std::ranges::to<std::vector>();
}

Status RowsByTable::Scan(const std::string& table, const Destination::RowVisitor& visit) const {
  const auto scan = [&](std::string_view encoded) -> Status {
    while (!encoded.empty()) TRY(visit(RowGroup::TakeRow(encoded)));
    return {};
  };
  std::string run;
  for (const auto& [offset, size] : tables_.at(table).runs) {
    run.resize(size);
    TRY(spilled_.ReadAt(offset, run));
    TRY(scan(run));
  }
  return scan(tables_.at(table).held.Encoded());
}

}  // namespace tailrace::lake
