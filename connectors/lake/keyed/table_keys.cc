#include "connectors/lake/keyed/table_keys.h"

#include "common/row/portable_name.h"
#include "connectors/lake/model/keyed_properties.h"
#include "connectors/lake/model/row_ids.h"
#include "connectors/lake/sink/sink_columns.h"
#include "connectors/lake/table.h"
#include "connectors/lake/table_rows.h"

namespace tailrace::lake {
namespace {

class KeyCursor : public RowCursor {
 public:
  /// `stored` has the row id as text, in place of the last two of `columns`.
  KeyCursor(std::unique_ptr<RowCursor> stored, Schema columns)
      : stored_(std::move(stored)), columns_(std::move(columns)) {}

  const Schema& Columns() const override { return columns_; }

  Result<std::optional<TupleView>> Next() override {
    const std::optional<TupleView> stored = TRY(stored_->Next());
    if (!stored) return stored;
    const size_t id_field = columns_.size() - 2;
    const std::optional<RowId> id = RowId::Parse(stored->Text(id_field));
    if (!id) return Fail(ErrorKind::kCorrupt, "a row of the keyed table has no id");
    row_.Reset(columns_.size());
    for (size_t field = 0; field < id_field; ++field)
      CopyField(*stored, field, columns_[field].type, row_, field);
    row_.SetInt(id_field, static_cast<int64_t>(id->series));
    row_.SetInt(id_field + 1, id->index);
    return row_.View();
  }

 private:
  std::unique_ptr<RowCursor> stored_;
  Schema columns_;
  TupleWriter row_;
};

}  // namespace

Result<std::unique_ptr<RowCursor>> OpenTableKeys(Storage& storage, const TableOptions& options,
                                                 const Schema& columns) {
  const Table table(options.format, {storage, options.path, options.settings});
  TRY(table.Reader().Refresh());
  if (!table.State().files.empty() &&
      KeyPropertiesIn(table.State().properties) != KeyPropertiesOf(WithPortableNames(options))) {
    return Invalid("{} has another `primary_key` or `write_mode`, or none. Write to a new path",
                   table.Describe());
  }
  Schema stored = tailrace::WithPortableNames({columns.begin(), columns.end() - 2});
  stored.push_back({kRowIdColumn});
  return std::make_unique<KeyCursor>(OpenLiveRows(storage, {ColumnsOf(stored)}, table.State()),
                                     columns);
}

}  // namespace tailrace::lake
