#include "engine/checkpoint/snapshotter.h"

#include <algorithm>

#include "common/base/crash_points.h"
#include "common/base/invariant.h"
#include "common/base/log.h"
#include "common/base/recent_problems.h"
#include "engine/checkpoint/snapshot_manifests.h"

namespace tailrace {
namespace {

// Replaying a byte of changelog costs about as much as copying this many of a snapshot.
constexpr uint64_t kReplayCost = 4;
// Below this, replaying the changelog is quick whatever the size of the state.
constexpr uint64_t kLeastChangelogBytes = 128 * kMiB;
// While the changes fit in memory, they cancel out in a replay, which is quick. And the write-back
// that a snapshot needs would store state that is about to go. So it waits for this much.
constexpr uint64_t kLeastBytesForWriteBack = 512 * kMiB;

void ReportFailure(const Error& error) {
  if (error.kind == ErrorKind::kFenced) return;
  log::WarnOfRetry("snapshot",
                   fmt::format("a snapshot of the checkpoint failed, and will be tried again: {}",
                               error.message));
}

}  // namespace

Result<TakenSnapshot> WriteSnapshot(const CheckpointLog& log, const Store& store,
                                    const HeldFiles& held, BatchId batch,
                                    const std::optional<SnapshotRef>& before) {
  Storage& storage = log.GetStorage();
  SnapshotManifest previous;
  if (before) previous = TRY(ReadManifest(log, *before));
  const SnapshotManifest manifest{
      TRY(UploadSnapshot(store, held, storage, log.Root(),
                         log.AttemptPath("snapshot-files", batch) + "-", previous.files))};
  auto record =
      TRY(CreateRecord(storage, log.Root(), log.AttemptPath("snapshots", batch), manifest));
  TakenSnapshot taken{{batch, std::move(record)}};
  CrashPoint("snapshot-written");
  for (const auto& [name, file] : manifest.files) {
    taken.bytes += file.size;
    if (previous.files[name] != file) taken.new_bytes += file.size;
  }
  return taken;
}

Snapshotter::Snapshotter(const CheckpointLog& log, const LocalState& local,
                         const PipelineSpec& spec)
    : log_(log),
      local_(local),
      spec_(spec),
      last_taken_(local.ChangelogSince()),
      changelog_bytes_(local.ChangelogBytes()) {}

bool Snapshotter::IsOld(Micros now) const {
  // Records' times never fall, so they stand still after the wall clock was set back. The steady
  // clock covers that case; the records' times cover restarts.
  return std::max(now - last_taken_, SteadyNow() - last_taken_steady_) >= spec_.snapshot_interval;
}

void Snapshotter::AfterCommit(const Commit& head, bool may_begin) {
  changelog_bytes_ += head.ReplayBytes();
  if (!may_begin || (!IsOld(head.time) && !IsChangelogLong()) || in_flight_.IsPending()) return;
  last_taken_ = head.time;
  last_taken_steady_ = SteadyNow();
  changelog_bytes_ = 0;
  if (const Status begun = Begin(head); !begun) ReportFailure(begun.error());
}

bool Snapshotter::IsChangelogLong() const {
  return changelog_bytes_ >= std::max(kLeastChangelogBytes, snapshot_bytes_ / kReplayCost);
}

bool Snapshotter::IsChangelogTooLong() const {
  return changelog_bytes_ >= kLeastBytesForWriteBack * spec_.Slack() && IsChangelogLong();
}

Status Snapshotter::Begin(const Commit& head) {
  const std::optional<Stamp> stamp = TRY(local_.GetStore().ReadStamp());
  Invariant(stamp == Stamp{head.batch, head.checksum}, "a snapshot has the state of its batch");
  HeldFiles files = TRY(local_.GetStore().HoldFiles());
  auto upload = [this, head, files = std::move(files)]() mutable {
    // Moved out of the closure, which outlives the upload, so that the store may delete them
    // sooner.
    const HeldFiles held = std::move(files);
    return WriteSnapshot(log_, local_.GetStore(), held, head.batch, head.snapshot);
  };
  in_flight_ = Future<Result<TakenSnapshot>>(std::move(upload));
  return {};
}

std::optional<TakenSnapshot> Snapshotter::TakeFinished(bool wait) {
  if (!in_flight_.IsPending()) return std::nullopt;
  if (!wait && !IsChangelogLong() && !in_flight_.IsReady()) return std::nullopt;
  const Result<TakenSnapshot> taken = in_flight_.Get();
  has_attempt_ended_ = true;
  if (!taken) {
    ReportFailure(taken.error());
    return std::nullopt;
  }
  snapshot_bytes_ = taken->bytes;
  return *taken;
}

}  // namespace tailrace
