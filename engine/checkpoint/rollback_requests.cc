#include "engine/checkpoint/rollback_requests.h"

#include "common/base/crash_points.h"

namespace tailrace {
namespace {

constexpr FileFormat kRollbackDoneFormat{"rollback-done", 1};

std::string RollbacksFolder(const CheckpointLog& log) {
  return log.Sibling(0).Root() + "/rollbacks";
}

std::string RollbackName(const RollbackRequest& request) {
  return fmt::format("{:012}", request.number);
}

}  // namespace

Result<std::optional<RollbackRequest>> UnfinishedRollback(const CheckpointLog& log) {
  const std::string folder = RollbacksFolder(log);
  const std::vector<std::string> names = TRY(log.GetStorage().List(folder));
  if (names.empty() || names.back().starts_with('.') || names.back().ends_with(".done"))
    return std::nullopt;
  return TRY(ReadRecord<RollbackRequest>(log.GetStorage(), folder + "/" + names.back()));
}

Status RequestRollback(const CheckpointLog& log, const RollbackRequest& request) {
  TRY(CreateRecord(log.GetStorage(), RollbacksFolder(log), RollbackName(request), request));
  CrashPoint("rollback-requested");
  return {};
}

Status MarkRollbackDone(const CheckpointLog& log, const RollbackRequest& request) {
  TRY(CreateSealed(log.GetStorage(), RollbacksFolder(log), RollbackName(request) + ".done",
                   kRollbackDoneFormat, std::string_view()));
  CrashPoint("rollback-done");
  return {};
}

}  // namespace tailrace
