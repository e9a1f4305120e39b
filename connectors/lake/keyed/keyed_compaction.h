#pragma once

#include <memory>
#include <vector>

#include "common/base/thread.h"
#include "connectors/lake/keyed/sorted_writer.h"

namespace tailrace::lake {

/// A live file of a keyed table.
struct KeyedFile {
  const DataFile* file;
  /// With the deleted ones.
  int64_t rows;
  int hudi_logs;
};

/// Chooses files to rewrite: those that have lost 30% of their rows (half, under load) or have many
/// Hudi logs, and small ones that have enough of their own size beside them. Empty if nothing is
/// worth it.
std::vector<DataFile> ChooseKeyedCompaction(std::span<const KeyedFile> files,
                                            int64_t target_file_bytes, bool is_under_load);

/// Whether so many rows are deleted that new ones should wait for compaction.
bool IsMostlyDeleted(std::span<const KeyedFile> files);

/// Rewrites files on a thread of its own. Its output stays in a local folder until it is taken,
/// since each plan clears the staged files of those before it.
class KeyedCompaction {
 public:
  /// `folder` is for it alone. It is emptied first.
  KeyedCompaction(const TableLayout& layout, std::vector<DataFile> files, const Staging& staging,
                  const std::string& folder, size_t target_file_bytes);
  KeyedCompaction(const KeyedCompaction&) = delete;
  KeyedCompaction& operator=(const KeyedCompaction&) = delete;
  ~KeyedCompaction() { writer_.Cancel(); }

  const std::vector<DataFile>& Inputs() const { return inputs_; }
  bool IsReady() const { return written_.IsReady(); }
  /// Waits for its files, and stages them under names for `instant`. Call it once.
  Result<std::vector<DeliveryFile>> Take(const Staging& staging, const std::string& instant);

 private:
  Result<std::vector<DeliveryFile>> Run();

  std::vector<DataFile> inputs_;
  Staging local_;
  SortedWriter writer_;
  Future<Result<std::vector<DeliveryFile>>> written_;
};

}  // namespace tailrace::lake
