#include "daemon/status/shard_poller.h"

#include "common/base/log.h"
#include "common/ports/read_ahead.h"
#include "common/row/text_values.h"
#include "engine/publish/output_queue.h"
#include "engine/publish/plan_files.h"

namespace tailrace {
namespace {

constexpr Micros kPollInterval = 2 * kSecond;
constexpr Micros kPollAfterRequestFor = 10 * kSecond;
constexpr Micros kOutdatedAfter = 10 * kSecond;

Json TimeIfKnown(Micros time) { return time == kNoTime ? Json() : Json(FormatTimestamp(time)); }

}  // namespace

ShardPoller::ShardPoller(const DaemonParts& daemon)
    : daemon_(daemon), stored_(daemon.config.spec.shard.count) {
  if (stored_.size() > 1) refreshes_.emplace(kPollInterval, [this] { Refresh(); });
}

void ShardPoller::Refresh() {
  std::unique_lock lock(mutex_);
  if (SteadyNow() > asked_at_ + kPollAfterRequestFor) return;
  const std::vector<Stored> before = stored_;
  lock.unlock();

  const auto first = CheckpointLog::OpenExisting(daemon_.storage, daemon_.config.spec.checkpoint);
  if (!first) return;
  ReadAhead<Stored> read(first->Traits(), before.size(), [&](size_t shard) {
    return Read(first->Sibling(static_cast<int>(shard)), before[shard]);
  });
  for (size_t shard = 0; shard < before.size(); ++shard) {
    const Stored now = read.Next().value_or(before[shard]);
    const std::scoped_lock writing(mutex_);
    stored_[shard] = now;
  }
}

Result<ShardPoller::Stored> ShardPoller::Read(const CheckpointLog& log, Stored stored) const {
  const std::optional<Commit> head = TRY(log.ReadHead(stored.batch));
  stored.read_at = SystemNow();
  if (!head) return stored;
  if (head->epoch != stored.epoch) stored.owner = TRY(log.ReadOwner(head->epoch));
  stored.batch = head->batch;
  stored.epoch = head->epoch;
  stored.time = head->time;

  // What a shard has learned may add sinks.
  const std::shared_ptr<const PipelineConfig> learned = daemon_.registry.Config();
  const PipelineConfig& config = learned ? *learned : daemon_.config;
  for (size_t i = 0; i < config.sinks.size(); ++i) {
    if (!std::holds_alternative<lake::TableOptions>(config.sinks[i].connector)) continue;
    const std::string& sink = config.spec.sinks[i].name;
    Unpublished& oldest = stored.unpublished[sink];
    const BatchId through =
        head->unpublished_from.contains(sink) ? TRY(PublishedThrough(log, sink)) : head->batch;
    if (oldest.batch > through) continue;
    oldest = {};
    // While a plan is open, `through` says nothing, and an idle shard's head names rows that are
    // long published. Their files are gone.
    for (const Commit& commit : TRY(UnpublishedCommits(log, head, sink, through))) {
      if (!TRY(log.GetStorage().Exists(log.Root() + "/" + commit.output.at(sink).path))) continue;
      oldest = {commit.batch, commit.time};
      break;
    }
  }
  return stored;
}

std::optional<Micros> ShardPoller::OldestUnpublished(const std::string& sink) const {
  std::unique_lock lock(mutex_);
  const std::vector<Stored> shards = stored_;
  lock.unlock();
  Micros oldest = kNever;
  for (const Stored& stored : shards) {
    if (stored.read_at < SystemNow() - kOutdatedAfter) return std::nullopt;
    if (stored.unpublished.contains(sink))
      oldest = std::min(oldest, stored.unpublished.at(sink).time);
  }
  // This daemon's shards may have committed more since.
  daemon_.registry.Visit([&](int shard, const ShardRegistry::Entry& entry) {
    for (const BatchSummary& batch : entry.control.batches.Recent()) {
      if (batch.batch > shards[shard].batch && batch.output_bytes > 0)
        oldest = std::min(oldest, batch.time);
    }
  });
  return oldest;
}

Json ShardPoller::Report() const {
  Json shards = Json::array();
  std::unique_lock lock(mutex_);
  asked_at_ = SteadyNow();
  for (const Stored& stored : stored_) {
    shards.push_back({{"shard", shards.size()},
                      {"phase", nullptr},
                      {"batch", stored.batch == kNoBatch ? Json() : Json(stored.batch)},
                      {"committed", TimeIfKnown(stored.time)},
                      {"owner", stored.owner.empty() ? Json() : Json(stored.owner)},
                      {"as_of", TimeIfKnown(stored.read_at)}});
  }
  lock.unlock();
  for (const auto& [shard, problem] : daemon_.registry.Parked())
    shards[shard].update({{"phase", "parked"}, {"problem", problem}});
  daemon_.registry.Visit([&](int shard, const ShardRegistry::Entry& entry) {
    shards[shard]["phase"] = NameOf(entry.control.Phase());
    const std::vector<BatchSummary> batches = entry.control.batches.Recent();
    if (batches.empty()) return;
    shards[shard].update({{"batch", batches.back().batch},
                          {"committed", FormatTimestamp(batches.back().time)},
                          {"as_of", FormatTimestamp(SystemNow())}});
  });
  return shards;
}

}  // namespace tailrace
