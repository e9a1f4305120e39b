#include "engine/run/committer.h"

#include <algorithm>
#include <ranges>

#include "common/base/crash_points.h"
#include "common/base/invariant.h"
#include "engine/checkpoint/store_commit.h"

namespace tailrace {

static_assert(kOutputFormat.version == kStagedRowsVersion);

namespace {

// A large frame gets a thread of its own. It comes from a backfill, whose workers soon wait for it.
std::vector<Result<ByteBuffer>> CompressFrames(std::span<const std::string_view> frames) {
  constexpr size_t kLargeBytes = 32 * kMiB;
  std::vector<Result<ByteBuffer>> compressed(frames.size());
  {
    std::vector<Thread> threads;
    for (size_t i = 0; i < frames.size(); ++i) {
      const auto compress = [&, i] { compressed[i] = CompressFrame(frames[i]); };
      if (frames[i].size() < kLargeBytes) {
        compress();
      } else {
        threads.emplace_back(compress);
      }
    }
  }
  return compressed;
}

}  // namespace

Committer::Committer(const Parts& parts, Start start)
    : parts_(parts),
      head_(std::move(start.head)),
      progress_(std::move(start.stored.progress)),
      topology_(std::move(start.stored.topology)),
      wanted_topology_(std::move(start.wanted.topology)),
      dropped_state_(std::move(start.wanted.drops)),
      offsets_(std::move(start.offsets)),
      snapshotter_(parts.log, parts.local, *parts.graph.spec),
      cleaner_(parts.log, *parts.graph.spec, parts.metrics),
      batches_(parts.metrics.GetCounter("batches", "Batches committed.")),
      last_batch_(
          parts.metrics.GetGauge("checkpoint_batch", "The number of the last committed batch.")),
      committed_at_(parts.metrics.GetGauge("checkpoint_timestamp_seconds",
                                           "When the checkpoint was last known to be up to date.")),
      duration_(parts.metrics.GetHistogram("checkpoint_duration", "How long commits took.")) {}

// Due timers get one batch to empty a full cache. A write-back would store what they are about to
// remove, and those tombstones would then fill the cache again.
//
// If the store has failed, a write-back stops the run now, and not at some later moment.
bool Committer::WantsWriteBack(bool has_due_timers) const {
  return full_batches_ > (has_due_timers ? 1 : 0) || (!has_due_timers && IsReplayWasteful()) ||
         !dropped_state_.empty() || snapshotter_.IsDue(parts_.clock.Now()) ||
         parts_.lookup.IsInUse() || parts_.local.GetStore().BackgroundErrors() > store_errors_;
}

// When the same keys change again and again, a small write-back saves a restart a long replay.
bool Committer::IsReplayWasteful() const {
  constexpr uint64_t kLeastBytes = 16 * kMiB;
  constexpr uint64_t kLoggedPerStored = 3;
  return replay_bytes_ >= std::max(kLeastBytes, kLoggedPerStored * unstored_bytes_);
}

Status Committer::CommitBatch(const FrozenBatch& batch, const Progress& progress) {
  const Micros started = SteadyNow();
  CommitRecord record = parts_.log.Successor(head_, parts_.clock.Now());
  AddSnapshot(false, record);
  TRY(WriteChangelog(batch, record));
  TRY(WriteOutput(batch, record));
  TRY(WriteMetadata(progress, record));
  NoteUnpublished(record);
  const bool has_changes = record.changelog || !record.output.empty() ||
                           record.offsets != head_.offsets || record.operators != head_.operators;
  const bool has_record = has_changes || record.snapshot != head_.snapshot;
  TRY(has_record ? Append(record) : parts_.log.CheckOwner());
  TRY(UpdateStore(batch, has_record));
  if (!has_record) return {};
  if (snapshotter_.TakeAttemptEnded()) cleaner_.Start(head_);
  snapshotter_.AfterCommit(head_, has_changes && is_store_current_ && !batch.boundary.order.last);
  batches_.Add();
  duration_.Add(SteadyNow() - started);
  return {};
}

void Committer::AddSnapshot(bool wait, CommitRecord& record) {
  if (const std::optional<TakenSnapshot> taken = snapshotter_.TakeFinished(wait)) {
    record.snapshot = taken->ref;
    record.written_bytes += taken->new_bytes;
  }
}

void Committer::ReportUpToDate() {
  cleaner_.Report(head_);
  last_batch_.Set(static_cast<double>(head_.batch.Value()));
  committed_at_.Set(Seconds(parts_.clock.Now()));
}

Status Committer::WriteChangelog(const FrozenBatch& batch, CommitRecord& record) const {
  const ByteBuffer drops =
      dropped_state_.empty() ? ByteBuffer() : ChangelogWriter::ForDrops(dropped_state_);
  std::vector<std::string_view> frames = {drops.View()};
  for (const StageReport& stage : batch.stages) {
    if (stage.op) frames.push_back(stage.op->state.logged.View());
  }
  std::erase(frames, "");
  if (frames.empty()) return {};
  const std::vector<Result<ByteBuffer>> compressed = CompressFrames(frames);
  for (const auto& [frame, body] : std::views::zip(frames, compressed)) {
    if (!body) return std::unexpected(body.error());
    record.change_bytes += frame.size();
    frame = body->View();
  }
  const CheckpointLog& log = parts_.log;
  record.changelog =
      TRY(CreateSealed(log.GetStorage(), log.Root(), log.AttemptPath("changelog", record.batch),
                       kChangelogFormat, frames));
  record.written_bytes += record.changelog->size;
  log.GetStorage().EvictFromCache(log.Root() + "/" + record.changelog->path);
  CrashPoint("changelog-written");
  return {};
}

Status Committer::WriteOutput(const FrozenBatch& batch, CommitRecord& record) const {
  const CheckpointLog& log = parts_.log;
  std::map<size_t, std::vector<const StagedOutput*>> staged;
  for (const StageReport& stage : batch.stages) {
    for (const auto& [sink, rows] : stage.staged) staged[sink].push_back(&rows);
  }
  for (const auto& sink : staged) {
    const std::string& name = parts_.graph.sinks[sink.first].spec->name;
    const BodyScan body = [&](const Storage::ChunkVisitor& visit) -> Status {
      for (const StagedOutput* part : sink.second) TRY(part->Scan(visit));
      return {};
    };
    record.output[name] = TRY(
        CreateSealed(log.GetStorage(), log.Root(), log.AttemptPath("output/" + name, record.batch),
                     {kOutputFormat.kind, sink.second.front()->Version()}, body));
    for (const StagedOutput* part : sink.second) record.output_bytes[name] += part->Size();
    CrashPoint("output-staged");
  }
  for (const StageReport& stage : batch.stages) {
    for (const SinkWriter::Acknowledgement& wait : stage.acknowledgements) {
      TRY(wait());
      CrashPoint("output-acknowledged");
    }
  }
  return {};
}

Status Committer::WriteMetadata(const Progress& progress, CommitRecord& record) {
  const CheckpointLog& log = parts_.log;
  if (progress != progress_) {
    record.offsets = TRY(
        offsets_.Write(log.AttemptPath("offsets", record.batch), progress, record.written_bytes));
    progress_ = progress;
    CrashPoint("offsets-written");
  }
  if (wanted_topology_ != topology_) {
    TRY(WriteTopology(log, wanted_topology_, record));
    topology_ = wanted_topology_;
  }
  return {};
}

void Committer::NoteUnpublished(CommitRecord& record) const {
  record.unpublished_from.clear();
  for (const auto& [sink, publisher] : parts_.publishers) {
    const std::string& name = parts_.graph.sinks[sink].spec->name;
    const std::optional<BatchId> oldest = publisher->OldestUnpublished();
    if (oldest || record.output.contains(name))
      record.unpublished_from[name] = oldest.value_or(record.batch);
  }
}

Status Committer::Append(const CommitRecord& record) {
  Invariant(record.batch == head_.batch.Next() && record.parent == head_.checksum,
            "each commit record follows the one before");
  head_ = TRY(parts_.log.Append(record));
  for (const auto& entry : parts_.publishers) entry.second->Enqueue(head_);
  return {};
}

void Committer::NoteUnstored(const FrozenBatch& batch) {
  const auto has_operator = [](const StageReport& stage) { return stage.op.has_value(); };
  if (std::ranges::none_of(batch.stages, has_operator)) return;
  bool is_full = false;
  unstored_bytes_ = 0;
  for (const StageReport& stage : batch.stages) {
    if (!stage.op) continue;
    is_full |= stage.op->wants_write_back;
    unstored_bytes_ += stage.op->unstored_bytes;
    replay_bytes_ += stage.op->state.logged.Size();
  }
  full_batches_ = is_full ? full_batches_ + 1 : 0;
  if (batch.boundary.order.writes_back) replay_bytes_ = 0;
}

// A store that is current also gets the stamp of a record that changes no state, so that a snapshot
// can follow.
Status Committer::UpdateStore(const FrozenBatch& batch, bool has_record) {
  NoteUnstored(batch);
  std::vector<std::string_view> changes = batch.WrittenBack();
  const std::string dropped = std::exchange(dropped_state_, {});
  changes.push_back(dropped);
  std::erase(changes, "");
  const bool was_current = is_store_current_;
  const std::optional<FileRef> changelog = has_record ? head_.changelog : std::nullopt;
  is_store_current_ = batch.boundary.order.writes_back || (was_current && !changelog);
  Invariant(is_store_current_ || changes.empty(), "the store changes only in a write-back");
  if (!has_record && changes.empty() && was_current == is_store_current_) return {};

  KeyLookup::Update lookup(parts_.lookup, head_.batch);
  if (is_store_current_) {
    store_errors_ = parts_.local.GetStore().BackgroundErrors();
    TRY(parts_.local.GetStore().Apply(changes, {head_.batch, head_.checksum}));
    lookup.NoteStoreCurrent();
  } else if (changelog) {
    lookup.NoteUnstored(*changelog);
  }
  CrashPoint("state-applied");
  return {};
}

Status Committer::FinishSnapshot() {
  CommitRecord record = parts_.log.Successor(head_, parts_.clock.Now());
  AddSnapshot(true, record);
  if (record.snapshot != head_.snapshot) {
    TRY(Append(record));
    TRY(UpdateStore({}, true));
  }
  if (snapshotter_.TakeAttemptEnded()) cleaner_.Start(head_);
  cleaner_.Finish();
  return {};
}

}  // namespace tailrace
