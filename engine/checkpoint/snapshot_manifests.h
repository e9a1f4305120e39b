// An erasure gives a snapshot a new manifest, which stands in for the one that the records name. It
// has that one's name and the eraser's epoch, and the latest counts. Replacing the file would let a
// frozen eraser bring back a manifest whose files are gone.
#pragma once

#include "engine/checkpoint/checkpoint_log.h"

namespace tailrace {

/// The file that holds a snapshot's manifest now. It is the original if there is none at all.
Result<FileRef> LocateManifest(const CheckpointLog& log, const SnapshotRef& snapshot);
Result<SnapshotManifest> ReadManifest(const CheckpointLog& log, const SnapshotRef& snapshot);
/// For the owner, once for each snapshot.
Status ReplaceManifest(const CheckpointLog& log, const SnapshotRef& snapshot,
                       const SnapshotManifest& manifest);

}  // namespace tailrace
