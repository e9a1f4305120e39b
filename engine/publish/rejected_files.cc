#include "engine/publish/rejected_files.h"

#include "common/base/log.h"
#include "common/base/units.h"
#include "engine/checkpoint/file_names.h"
#include "engine/graph/rejected_rows.h"
#include "engine/spec/staged_rows.h"

namespace tailrace {
namespace {

// The commit thread reads a file whole.
constexpr size_t kRejectedFileBytes = 4 * kMiB;

}  // namespace

Status RejectedFiles::Add(BatchId batch, TupleView row, const Rejection& rejection) {
  const auto describe = [&] {
    return DescribeRejectedRow(sink_, fmt::format("a committed row of batch {}", batch), row,
                               rejection);
  };
  if (!graph_.streams[sink_.rejected].IsRead())
    return Failed("{}. {}", describe(), AdviceOnRejectedRows(graph_, sink_));
  if (rows_.Empty()) log::Warn("{}. Such rows go to {}.rejected", describe(), sink_.spec->name);
  TupleWriter record;
  WriteRejectedRow(sink_, row, rejection, record);
  AppendStagedRow(record.View(), rows_);
  return rows_.Size() < kRejectedFileBytes ? Status() : WriteFile();
}

Status RejectedFiles::WriteFile() {
  const std::string path = fmt::format("{}rejected-{}", staging_.prefix, files_.size());
  ByteBuffer frame;
  TRY(AppendStagedFrame(rows_.View(), frame));
  files_.push_back(
      TRY(CreateSealed(*staging_.storage, staging_.root, path, kOutputFormat, frame.View())));
  rows_.Clear();
  return {};
}

Result<std::vector<FileRef>> RejectedFiles::Finish() {
  if (!rows_.Empty()) TRY(WriteFile());
  return std::move(files_);
}

std::string RejectedFolderOf(const std::string& sink) { return "rejected/" + sink; }

Status HandOverRejected(const CheckpointLog& log, const std::string& sink, const Plan& plan) {
  for (size_t i = 0; i < plan.rejected.size(); ++i) {
    TRY(UnlessExists(log.GetStorage().LinkOrCopy(
        fmt::format("{}/{}", log.Root(), plan.rejected[i].path),
        fmt::format("{}/{}/{}-{:06}", log.Root(), RejectedFolderOf(sink), NumberName(plan.number),
                    i))));
  }
  return {};
}

}  // namespace tailrace
