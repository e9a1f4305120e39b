#include "common/log.h"
#include "connectors/storage/local_storage.h"
#include "daemon/commands.h"
#include "engine/checkpoint/history.h"
#include "engine/inspect/checkpoint_report.h"
#include "engine/inspect/verify.h"

namespace tailrace {

Status CheckpointCommand(const CheckpointOptions& options) {
  LocalStorage storage;
  const CheckpointLog log = TRY(CheckpointLog::OpenExisting(storage, options.path));
  if (!options.unpin.empty()) TRY(RemovePin(log, options.unpin));
  if (options.verify)
    log::Info("all {} files of {} are whole", TRY(VerifyCheckpoint(log)), options.path);
  fmt::print("{}", TRY(DespiteExpiry(log, [&]() -> Result<std::string> {
               const Commit commit = TRY(FindBatch(log, options.batch));
               if (!options.pin.empty()) TRY(CreatePin(log, options.pin, commit.batch));
               return options.list ? ListBatches(log) : DescribeBatch(log, commit);
             })));
  return {};
}

}  // namespace tailrace
