#include "connectors/lake/sink/partitioned_writer.h"

#include <algorithm>
#include <ranges>

#include "common/base/utf8.h"
#include "common/row/row_json.h"
#include "connectors/lake/model/data_files.h"
#include "connectors/lake/model/partition_paths.h"

namespace tailrace::lake {
namespace {

constexpr size_t kLargestRowGroupBytes = 64 * kMiB;
constexpr size_t kLeastFooterBytes = 8 * kMiB;
constexpr size_t kSpillWriteBytes = 256 * kKiB;

}  // namespace

PartitionedWriter::PartitionedWriter(const TableLayout& layout, const Staging& staging,
                                     std::string instant, int generation, size_t target_file_bytes,
                                     int64_t target_file_rows)
    : layout_(layout),
      schema_(RowSchemaOf(layout.columns)),
      staging_(staging),
      instant_(std::move(instant)),
      generation_(generation),
      target_file_bytes_(target_file_bytes),
      target_file_rows_(target_file_rows),
      // Rows get a third of the memory, since a buffer's capacity may be twice its content, and
      // encoding needs more.
      row_group_bytes_(
          std::min({kLargestRowGroupBytes, target_file_bytes, staging.memory_bytes / 3})),
      spilled_(staging.spill_folder) {
  for (const std::string& name : layout.partition_by)
    partition_fields_.push_back(&layout.ColumnNamed(name) - layout.columns.data());
  for (const PartitionTransform& transform : layout.transforms)
    transformed_fields_.push_back(&layout.ColumnNamed(transform.column) - layout.columns.data());
}

std::optional<std::string> PartitionedWriter::Transformed(TupleView row, size_t transform) const {
  const size_t field = transformed_fields_[transform];
  if (row.IsNull(field)) return std::nullopt;
  const ColumnType& type = layout_.columns[field].type;
  return layout_.transforms[transform].Apply(ValueAt(row, field, type), type);
}

TupleView PartitionedWriter::WithoutEmptyPartitionValues(TupleView row) {
  const auto is_empty = [&](size_t field) {
    return schema_[field].type.kind == TypeKind::kString && !row.IsNull(field) &&
           row.Text(field).empty();
  };
  if (std::ranges::none_of(partition_fields_, is_empty)) return row;
  cleaned_.Reset(row.Count());
  for (size_t field = 0; field < row.Count(); ++field) {
    if (is_empty(field) && std::ranges::contains(partition_fields_, field)) continue;
    CopyField(row, field, schema_[field].type, cleaned_, field);
  }
  return cleaned_.View();
}

PartitionedWriter::PartitionBuffer& PartitionedWriter::BufferFor(TupleView row) {
  key_.Clear();
  for (const size_t field : partition_fields_) {
    key_.AppendRaw(row.IsNull(field));
    if (row.IsNull(field)) continue;
    const bool is_text = !schema_[field].type.FitsSlot();
    key_.AppendRaw(is_text ? std::ssize(row.Text(field)) : row.Int(field));
    if (is_text) key_.Append(row.Text(field));
  }
  for (size_t i = 0; i < transformed_fields_.size(); ++i) {
    const std::optional<std::string> value = Transformed(row, i);
    key_.AppendRaw(value ? std::ssize(*value) : -1);
    if (value) key_.Append(*value);
  }
  if (const auto found = buffers_.find(key_.View()); found != buffers_.end()) return found->second;

  PartitionBuffer& buffer = buffers_[std::string(key_.View())];
  for (const size_t field : partition_fields_) {
    std::optional<std::string>& value = buffer.values[schema_[field].name];
    if (row.IsNull(field)) continue;
    ByteBuffer text;
    AppendPlainValue(row, field, schema_[field].type, text);
    value = text.View();
  }
  for (size_t i = 0; i < transformed_fields_.size(); ++i)
    buffer.values[layout_.transforms[i].Name()] = Transformed(row, i);
  return buffer;
}

Status PartitionedWriter::Add(TupleView row) {
  row = WithoutEmptyPartitionValues(row);
  PartitionBuffer& buffer = BufferFor(row);
  buffered_bytes_ += buffer.rows.Add(row);
  if (buffer.rows.Bytes() >= row_group_bytes_ && buffer.last_spilled.size == 0 &&
      (streamed_ == nullptr || streamed_ == &buffer)) {
    streamed_ = &buffer;
    buffered_bytes_ -= buffer.rows.Bytes();
    return WriteRowGroup(buffer, buffer.rows);
  }
  const size_t streamed_bytes = streamed_ == nullptr ? 0 : streamed_->rows.Bytes();
  return buffered_bytes_ - streamed_bytes > staging_.memory_bytes / 3 ? MakeRoom() : Status();
}

Status PartitionedWriter::MakeRoom() {
  ByteBuffer unwritten;
  for (auto& entry : buffers_) {
    if (&entry.second != streamed_) TRY(Spill(entry.second, unwritten));
  }
  return spilled_.Append(unwritten.View());
}

Status PartitionedWriter::Spill(PartitionBuffer& buffer, ByteBuffer& unwritten) {
  if (buffer.rows.Bytes() == 0) return {};
  const RowGroup rows = std::exchange(buffer.rows, {});
  buffered_bytes_ -= rows.Bytes();
  const Run run{spilled_.Size() + unwritten.Size(), rows.Bytes()};
  unwritten.AppendRaw(std::exchange(buffer.last_spilled, run));
  if (unwritten.Size() + rows.Bytes() < kSpillWriteBytes) {
    unwritten.Append(rows.Encoded());
    return {};
  }
  TRY(spilled_.Append(unwritten.View()));
  unwritten.Clear();
  return spilled_.Append(rows.Encoded());
}

// Writes all of a partition's rows, in the order that they came in.
Status PartitionedWriter::WriteSpilled(PartitionBuffer& buffer) {
  std::vector<Run> runs;
  for (Run run = buffer.last_spilled; run.size > 0;) {
    runs.push_back(run);
    TRY(spilled_.ReadAt(run.offset, {reinterpret_cast<char*>(&run), sizeof run}));
  }
  RowGroup group;
  std::string encoded;
  const auto add = [&](std::string_view rows) -> Status {
    while (!rows.empty()) {
      group.Add(RowGroup::TakeRow(rows));
      if (group.Bytes() >= row_group_bytes_) TRY(WriteRowGroup(buffer, group));
    }
    return {};
  };
  for (const Run& run : std::views::reverse(runs)) {
    encoded.resize(run.size);
    TRY(spilled_.ReadAt(run.offset + sizeof run, encoded));
    TRY(add(encoded));
  }
  if (runs.empty()) std::swap(group, buffer.rows);
  TRY(add(std::exchange(buffer.rows, {}).Encoded()));
  TRY(WriteRowGroup(buffer, group));
  return CloseFile();
}

// Empties `group`.
Status PartitionedWriter::WriteRowGroup(const PartitionBuffer& buffer, RowGroup& group) {
  if (group.Bytes() == 0) return {};
  const std::vector<TupleView> rows = group.Rows();
  if (!file_) {
    const std::string name = DataFileName::New(instant_, generation_).ToString();
    const std::string folder = PartitionPath(layout_, buffer.values);
    described_ = {.path = folder.empty() ? name : folder + "/" + name};
    for (const std::string& column : layout_.partition_by)
      described_.partition.push_back(buffer.values.at(column));
    for (const PartitionTransform& transform : layout_.transforms)
      described_.partition.push_back(buffer.values.at(transform.Name()));
    file_ = TRY(ParquetWriter::Open(layout_.columns, TRY(StagedFile::Begin(staging_, name)), rows));
  }
  described_.rows += std::ssize(rows);
  TRY(file_->WriteRowGroup(rows));
  group.Clear();
  const bool is_done =
      file_->BytesWritten() >= target_file_bytes_ || described_.rows >= target_file_rows_ ||
      file_->FooterBytes() > std::max(staging_.memory_bytes / 3, kLeastFooterBytes);
  return is_done ? CloseFile() : Status();
}

Status PartitionedWriter::CloseFile() {
  if (!file_) return {};
  described_.staged = TRY(std::exchange(file_, nullptr)->Finish());
  finished_.push_back(std::move(described_));
  return {};
}

Result<std::vector<DeliveryFile>> PartitionedWriter::Finish() {
  if (streamed_ != nullptr) TRY(WriteSpilled(*streamed_));
  for (auto& entry : buffers_) TRY(WriteSpilled(entry.second));
  return std::move(finished_);
}

}  // namespace tailrace::lake
