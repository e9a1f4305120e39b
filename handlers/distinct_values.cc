#include "handlers/distinct_values.h"

#include <format>

#include "handlers/sort_key.h"

namespace tailrace::builtin {

sql::Expression DistinctValues::Add(const Setup& setup, const std::string& name,
                                    sql::Expression value) {
  if (value.GetKind() == sql::Kind::kNested)
    throw HandlerError(std::format("there is no DISTINCT of {}", value.type.Name()));
  if (!seen_)
    seen_ = std::make_unique<TupleMap<Binary>>(
        setup.Map<Binary>("distinct", {{"seen", ColumnType("bool")}}));
  present_.Reset(1);
  const Argument& added =
      arguments_.emplace_back(name, std::move(value), std::make_shared<sql::Datum>());
  return {added.value.type, [admitted = added.admitted](sql::Frame) { return *admitted; }};
}

void DistinctValues::StartKey(Timestamp window) {
  key_.bytes.clear();
  AppendSortable(sql::Datum(window), sql::Kind::kTimestamp, key_.bytes);
}

void DistinctValues::Admit(TupleView row, Timestamp window) {
  if (!seen_) return;
  for (const auto& [name, value, admitted] : arguments_) {
    *admitted = value(row);
    if (admitted->IsNull()) continue;
    StartKey(window);
    AppendSortable(sql::Datum(name), sql::Kind::kString, key_.bytes);
    AppendSortable(*admitted, value.GetKind(), key_.bytes);
    if (seen_->Contains(key_)) {
      *admitted = {};
    } else {
      seen_->Put(key_, present_.View());
    }
  }
}

void DistinctValues::Forget(Timestamp window) {
  if (!seen_) return;
  StartKey(window);
  std::vector<Binary> keys;
  seen_->ForEach(key_, [&](const Binary& key, TupleView) {
    const bool is_in_window = key.bytes.starts_with(key_.bytes);
    if (is_in_window) keys.push_back(key);
    return is_in_window;
  });
  for (const Binary& key : keys) seen_->Remove(key);
}

}  // namespace tailrace::builtin
