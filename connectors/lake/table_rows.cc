#include "connectors/lake/table_rows.h"

#include <algorithm>
#include <set>

#include "common/row/field_text.h"
#include "common/row/row_converter.h"
#include "connectors/formats/parquet_reader.h"
#include "connectors/lake/model/paths.h"
#include "connectors/lake/parquet/footer.h"
#include "connectors/lake/parquet/parquet_writer.h"
#include "connectors/lake/table.h"

namespace tailrace::lake {
namespace {

// Renames each of a file's fields to the table column that it stores. Other fields get an empty
// name, which matches no column.
void NameAsColumns(const Columns& columns, const std::vector<StoredColumn>& level, bool by_id,
                   Schema& fields);

void NameChildren(const Column& column, const StoredColumn& stored, bool by_id, Type& type) {
  if (column.type.kind != stored.type.kind) return;
  if (column.type.kind == ColumnKind::kStruct)
    return NameAsColumns(column.children, stored.children, by_id, type.children);
  for (size_t i = 0; i < std::min(column.children.size(), type.children.size()); ++i) {
    NameChildren(column.children[i], stored.children[i], by_id, type.children[i].type);
  }
}

void NameAsColumns(const Columns& columns, const std::vector<StoredColumn>& level, bool by_id,
                   Schema& fields) {
  std::map<std::string, std::pair<const Column*, const StoredColumn*>> by_stored_name;
  for (const Column& column : columns) {
    if (const StoredColumn* stored = FindStored(column, level, by_id))
      by_stored_name[stored->name] = {&column, stored};
  }
  for (Field& field : fields) {
    const auto [column, stored] = by_stored_name[field.name];
    field.name = column == nullptr ? "" : column->name;
    if (column != nullptr) NameChildren(*column, *stored, by_id, field.type);
  }
}

class FileCursor : public RowCursor {
 public:
  Status Open(Storage& storage, const TableLayout& layout, const DataFile& file) {
    const Footer footer = TRY(ReadFooter(storage, file.path));
    columns_ = RowSchemaOf(layout.columns);
    deleted_ = file.deleted;
    std::set<std::string> wanted;
    for (size_t i = 0; i < columns_.size(); ++i) {
      const auto value = file.partition.find(columns_[i].name);
      if (const StoredColumn* stored =
              FindStored(layout.columns[i], footer.columns, layout.by_id)) {
        wanted.insert(stored->name);
      } else if (value != file.partition.end() && value->second) {
        constants_.emplace_back(i, value->second.value_or(""));
      }
    }
    // Even with no column to read, the rows must be counted.
    if (wanted.empty() && !footer.columns.empty()) wanted.insert(footer.columns[0].name);
    file_ = TRY(OpenParquet(storage, file.path,
                            [&](const auto& path) { return wanted.contains(path[0]); }));
    Schema stored = file_->Columns();
    NameAsColumns(layout.columns, footer.columns, layout.by_id, stored);
    converter_ = TRY(At(file.path, RowConverter::For(stored, columns_)));
    return {};
  }

  const Schema& Columns() const override { return columns_; }

  Result<std::optional<TupleView>> Next() override {
    std::optional<TupleView> stored = TRY(file_->Next());
    while (stored && deleted_.Positions().contains(position_++)) stored = TRY(file_->Next());
    if (!stored) return stored;
    converter_.Convert(*stored, row_);
    for (const auto& [field, text] : constants_)
      SetFieldFromText(text, columns_[field].type, EpochUnit::kMicros, row_, field);
    return row_.View();
  }

 private:
  Schema columns_;
  std::vector<std::pair<size_t, std::string>> constants_;
  std::unique_ptr<RowCursor> file_;
  DeletedRows deleted_;
  uint32_t position_ = 0;
  RowConverter converter_;
  TupleWriter row_;
};

class TableCursor : public RowCursor {
 public:
  TableCursor(Storage& storage, TableLayout layout, std::map<std::string, DataFile> files)
      : storage_(storage),
        layout_(std::move(layout)),
        columns_(RowSchemaOf(layout_.columns)),
        unread_(std::move(files)) {}

  const Schema& Columns() const override { return columns_; }

  Result<std::optional<TupleView>> Next() override {
    while (true) {
      if (const auto row = file_ ? TRY(file_->Next()) : std::nullopt) return row;
      if (unread_.empty()) return std::nullopt;
      file_ = TRY(OpenFileRows(storage_, layout_, unread_.begin()->second));
      unread_.erase(unread_.begin());
    }
  }

 private:
  Storage& storage_;
  TableLayout layout_;
  Schema columns_;
  std::map<std::string, DataFile> unread_;
  std::unique_ptr<RowCursor> file_;
};

}  // namespace

Result<std::unique_ptr<RowCursor>> OpenFileRows(Storage& storage, const TableLayout& layout,
                                                const DataFile& file) {
  auto cursor = std::make_unique<FileCursor>();
  TRY(cursor->Open(storage, layout, file));
  return cursor;
}

std::unique_ptr<RowCursor> OpenLiveRows(Storage& storage, TableLayout layout,
                                        const TableState& table) {
  return std::make_unique<TableCursor>(storage, std::move(layout), table.files);
}

Result<int64_t> CopyFileRows(Storage& storage, const TableLayout& layout, const DataFile& file,
                             const std::string& to) {
  constexpr size_t kRowGroupBytes = 32 * kMiB;
  const std::unique_ptr<RowCursor> rows = TRY(OpenFileRows(storage, layout, file));
  const std::unique_ptr<ParquetWriter> copy = TRY(ParquetWriter::Open(
      layout.columns,
      TRY(StagedFile::Begin({&storage, std::string(FolderOf(to))}, FileNameOf(to)))));
  RowGroup group;
  while (const std::optional<TupleView> row = TRY(rows->Next())) {
    group.Add(*row);
    if (group.Bytes() >= kRowGroupBytes) TRY(copy->WriteRowGroup(std::exchange(group, {}).Rows()));
  }
  if (group.Bytes() > 0) TRY(copy->WriteRowGroup(group.Rows()));
  return TRY(copy->Finish()).size;
}

Result<std::unique_ptr<RowCursor>> OpenTableRows(Storage& storage, const TableAddress& table,
                                                 const std::vector<std::string>& names) {
  const Table opened(table.format, {storage, table.path});
  TRY(opened.Reader().Refresh());
  const std::optional<TableLayout>& whole = opened.State().layout;
  if (!whole) {
    return Invalid("there is no {} table at {}. Correct `table.path` or `table.format`",
                   NameOf(table.format), table.path);
  }
  TableLayout layout{.by_id = whole->by_id};
  for (const std::string& name : names) {
    layout.columns.push_back(
        whole->columns[TRY(At(table.path, FindColumn(RowSchemaOf(whole->columns), name)))]);
  }
  return OpenLiveRows(storage, std::move(layout), opened.State());
}

}  // namespace tailrace::lake
