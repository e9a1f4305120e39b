#include "engine/checkpoint/snapshot_manifests.h"

#include "engine/checkpoint/file_names.h"

namespace tailrace {

Result<FileRef> LocateManifest(const CheckpointLog& log, const SnapshotRef& snapshot) {
  FileRef found = snapshot.manifest;
  if (TRY(log.GetStorage().Exists(log.Root() + "/" + found.path))) return found;
  for (const std::string& name : TRY(log.GetStorage().List(log.Root() + "/snapshots"))) {
    const std::string path = "snapshots/" + name;
    if (path.starts_with(snapshot.manifest.path + "-")) found.path = path;
  }
  return found;
}

Result<SnapshotManifest> ReadManifest(const CheckpointLog& log, const SnapshotRef& snapshot) {
  Storage& storage = log.GetStorage();
  auto original = ReadRecord<SnapshotManifest>(storage, log.Root(), snapshot.manifest);
  if (!FailedWith(original, ErrorKind::kCorrupt)) return original;
  return ReadRecord<SnapshotManifest>(storage, log.Root(), TRY(LocateManifest(log, snapshot)));
}

Status ReplaceManifest(const CheckpointLog& log, const SnapshotRef& snapshot,
                       const SnapshotManifest& manifest) {
  const FileRef before = TRY(LocateManifest(log, snapshot));
  FileRef stand_in = snapshot.manifest;
  stand_in.path += "-" + NumberName(log.OwnEpoch());
  TRY(log.CheckOwner());
  TRY(ReplaceSealed(log.GetStorage(), log.Root(), stand_in, SnapshotManifest::kFormat,
                    Encode(manifest)));
  return log.GetStorage().Delete(log.Root() + "/" + before.path);
}

}  // namespace tailrace
