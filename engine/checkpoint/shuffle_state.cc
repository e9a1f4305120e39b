#include "engine/checkpoint/shuffle_state.h"

#include <ranges>

#include "common/base/waker.h"
#include "engine/checkpoint/history.h"

namespace tailrace {
namespace {

// By shard.
struct ShufflesAtPoint {
  std::vector<BatchId> batches;
  std::vector<ShufflesProgress> shuffles;
};

// `known` may have a batch that each shard has committed.
Result<ShufflesAtPoint> ReadPoint(const CheckpointLog& log, const std::string& pin,
                                  const std::vector<BatchId>& known = {}) {
  using OfShard = std::pair<BatchId, ShufflesProgress>;
  const auto count = static_cast<size_t>(log.GetShard().count);
  ReadAhead<OfShard> read(log.Traits(), count, [&](size_t i) -> Result<OfShard> {
    const CheckpointLog shard = log.Sibling(static_cast<int>(i));
    const Commit commit =
        pin.empty() ? TRY(shard.ReadHead(known.empty() ? kNoBatch : known[i])).value_or(Commit())
                    : TRY(FindBatch(shard, pin));
    Progress progress = TRY(shard.ReadProgress(commit));
    return OfShard{commit.batch, std::move(progress.shuffles)};
  });
  ShufflesAtPoint point;
  while (point.batches.size() < count) {
    OfShard shard = TRY(read.Next());
    point.batches.push_back(shard.first);
    point.shuffles.push_back(std::move(shard.second));
  }
  return point;
}

}  // namespace

std::string ShuffleTopicPrefix(const CheckpointLog& log) {
  constexpr size_t kLettersOfId = 8;
  return fmt::format("_tailrace.{}.{}-", log.Pipeline(), log.Id().substr(0, kLettersOfId));
}

std::string ShuffleTopicPrefix(const CheckpointLog& log, const CommitRecord& head) {
  return fmt::format("{}{}-{}.", ShuffleTopicPrefix(log), log.GetLayout().rescale,
                     head.undone.size());
}

std::string ShuffleTopicName(const CheckpointLog& log, const CommitRecord& head,
                             const std::string& shuffle, const Progress& progress) {
  const auto stored = progress.shuffles.find(shuffle);
  const int64_t restarts = stored == progress.shuffles.end() ? 0 : stored->second.restarts;
  // The input comes last. Kafka takes a dot for an underscore, so `a.b` would collide with `a_b`.
  const std::string op = OperatorOfShuffle(shuffle);
  const std::string input =
      shuffle.substr(op.size(), shuffle.size() - op.size() - kShuffleEnding.size());
  return fmt::format("{}{}{}{}{}", ShuffleTopicPrefix(log, head), op, kShuffleEnding,
                     restarts == 0 ? "" : fmt::format("-{}", restarts), input);
}

int64_t RowsOnTheirWay(std::span<const ShufflesProgress> shards, const std::string& shuffle) {
  std::vector<ShuffleProgress> ends;
  for (const ShufflesProgress& shard : shards) {
    ShuffleProgress& end =
        ends.emplace_back(shard.contains(shuffle) ? shard.at(shuffle) : ShuffleProgress());
    end.sent_rows.resize(shards.size());
    end.received.resize(shards.size());
  }
  int64_t rows = 0;
  for (size_t sender = 0; sender < ends.size(); ++sender) {
    for (size_t receiver = 0; receiver < ends.size(); ++receiver)
      rows += std::abs(ends[sender].sent_rows[receiver] - ends[receiver].received[sender].rows);
  }
  return rows;
}

std::optional<std::string> FindBusyShuffle(std::span<const ShufflesProgress> shards) {
  std::set<std::string> names;
  for (const auto& entry : std::views::join(shards)) names.insert(entry.first);
  const auto busy = std::ranges::find_if(
      names, [&](const std::string& name) { return RowsOnTheirWay(shards, name) > 0; });
  return busy == names.end() ? std::nullopt : std::optional(*busy);
}

Result<std::vector<ShufflesProgress>> ReadShuffles(const CheckpointLog& log,
                                                   const std::string& pin) {
  return TRY(ReadPoint(log, pin)).shuffles;
}

Result<std::vector<BatchId>> AwaitRest(const CheckpointLog& log) {
  constexpr Micros kPoll = 50 * kMillisecond;
  constexpr Micros kLongestStandstill = 4 * kSecond;
  constexpr Micros kLongestWait = 30 * kSecond;
  const Micros started = SteadyNow();
  std::vector<BatchId> before;
  for (Micros moved_at = started;; Sleep(kPoll)) {
    const ShufflesAtPoint point = TRY(ReadPoint(log, "", before));
    if (std::exchange(before, point.batches) != point.batches) moved_at = SteadyNow();
    if (!FindBusyShuffle(point.shuffles) ||
        SteadyNow() > std::min(moved_at + kLongestStandstill, started + kLongestWait))
      return before;
  }
}

Status CheckAtRest(const CheckpointLog& log, const std::string& pin) {
  if (!log.GetShard().IsOneOfSeveral()) return {};
  const std::optional<std::string> busy = FindBusyShuffle(TRY(ReadShuffles(log, pin)));
  if (!busy) return {};
  return Invalid(
      "rows were on their way to the operator {} at {} of the checkpoint {}, so no run can start "
      "from there. Set a pin while all shards are running, or after a run with --available-now",
      OperatorOfShuffle(*busy), pin.empty() ? "the last batch" : "the pin '" + pin + "'",
      log.Path());
}

void RestartShuffles(Progress& progress) {
  progress.shuffles.clear();
  for (auto& [name, source] : progress.sources) {
    if (IsShuffle(name)) source.partitions.clear();
  }
}

}  // namespace tailrace
