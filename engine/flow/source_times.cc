#include "engine/flow/source_times.h"

#include <algorithm>
#include <ranges>

#include "common/base/log.h"
#include "engine/flow/other_shards.h"

namespace tailrace {
namespace {

constexpr Micros kStallWarningAfter = 15 * kSecond;

std::vector<Offer> OffersOf(const std::vector<Partition*>& partitions,
                            const EventTimeSpec& event_time, Micros now) {
  std::vector<Offer> offers;
  for (Partition* partition : partitions) {
    const bool is_at_end =
        partition->phase == PartitionPhase::kCaughtUp || partition->phase == PartitionPhase::kEnded;
    if (is_at_end && partition->quiet_since == kNever) partition->quiet_since = now;
    offers.push_back(OfferOf(*partition, event_time, now));
  }
  const auto silence =
      event_time.advance_when_idle ? OfferOfSilence(partitions, event_time, now) : std::nullopt;
  return silence ? std::vector{*silence} : offers;
}

}  // namespace

SourceTimes::SourceTimes(const Graph& graph, const Progress& start, Micros now) : graph_(graph) {
  for (const SourceNode& source : graph.sources) {
    tracked_.push_back({start.sources.at(source.spec->name).time, now});
    earlier_shards_.push_back(start.sources.at(source.spec->name).earlier_shards);
  }
}

SourceTimes::Offers SourceTimes::CollectOffers(size_t source,
                                               const std::vector<Partition*>& partitions,
                                               Micros now, Boundary& boundary) const {
  SourceShare& share = boundary.shares.emplace_back();
  const std::optional<EventTimeSpec>& event_time = graph_.sources[source].spec->event_time;
  if (!event_time) return {};
  Offers offers{OffersOf(partitions, *event_time, now)};
  offers.own = offers.all.size();
  share.offer = MergeOffers(offers.all);
  for (const Partition* partition : partitions)
    share.newest_time = std::max(share.newest_time, partition->newest_time);
  for (const SourceShare& other : SharesOfOtherShards(graph_, source, boundary))
    offers.all.push_back(other.offer);
  return offers;
}

void SourceTimes::AdvanceShuffles(Boundary& boundary) {
  for (const auto [node, progress] : std::views::zip(graph_.shuffles, boundary.shuffles)) {
    if (node.timed_by.empty()) continue;
    TimeBounds least = kUnbounded;
    for (const Received& sender : progress.received) least = Least(least, sender.mark.time);
    TimeBounds& time = tracked_[node.source].time;
    // A sender that does not use event time yet, as in a rolling upgrade, promises nothing.
    if (least.watermark != kNever) time = Greatest(time, least);
    boundary.sources[node.source].time = time;
  }
}

void SourceTimes::Resolve(std::span<const std::vector<Partition*>> partitions, Micros now,
                          Boundary& boundary) {
  std::vector<Offers> offers;
  std::vector<Micros> source_offered;
  for (size_t source = 0; source < partitions.size(); ++source) {
    SourceProgress& progress = boundary.sources.emplace_back();
    for (const Partition* partition : partitions[source]) {
      progress.partitions.push_back(static_cast<const PartitionProgress&>(*partition));
    }
    progress.had_no_partitions = progress.partitions.empty() && graph_.spec->shard.index > 0;
    offers.push_back(CollectOffers(source, partitions[source], now, boundary));
    Micros& offered = source_offered.emplace_back(CombineOffers(offers.back().all));
    // Under this rule, rows before the shard's own offer are late anyway. To say so at once spares
    // the watermark a second trip through the shuffle.
    const auto& event_time = graph_.sources[source].spec->event_time;
    const Offer& own = boundary.shares[source].offer;
    if (event_time && event_time->late == LateRule::kPartition && !own.has_left)
      offered = std::max(offered, own.time);
  }
  AdvanceShuffles(boundary);

  for (const OperatorNode& op : graph_.operators) {
    std::vector<Offer> together;
    for (const size_t source : op.timed_by) {
      together.insert(together.end(), offers[source].all.begin(), offers[source].all.end());
    }
    const Micros offered = boundary.offered.emplace_back(CombineOffers(together));
    // Raise each source's watermark to that of the operators it feeds. Otherwise an idle source
    // would keep an old one, and its next rows would count as on time although their timers have
    // fired.
    for (const size_t source : op.timed_by)
      source_offered[source] = std::max(source_offered[source], offered);
  }

  boundary.holds.resize(partitions.size());
  for (size_t source = 0; source < partitions.size(); ++source) {
    const std::optional<EventTimeSpec>& event_time = graph_.sources[source].spec->event_time;
    if (!event_time) continue;
    Tracked& tracked = tracked_[source];
    if (source_offered[source] > tracked.time.watermark) tracked = {tracked.time, now};
    tracked.time = AdvanceSource(tracked.time, source_offered[source], event_time->late);
    boundary.sources[source].time = tracked.time;
    std::erase_if(earlier_shards_[source], [&](const EarlierShards& shards) {
      return shards.Latest() <= tracked.time.late_before;
    });
    boundary.sources[source].earlier_shards = earlier_shards_[source];
    boundary.holds[source] = FindHold(source, boundary.sources[source], offers[source], now);
    ReportStall(source, boundary.holds[source]);
  }
}

WatermarkHold SourceTimes::FindHold(size_t source, const SourceProgress& progress,
                                    const Offers& offers, Micros now) const {
  const auto holder = std::ranges::min_element(
      offers.all, {}, [](const Offer& offer) { return std::pair(offer.has_left, offer.time); });
  const auto index = static_cast<size_t>(holder - offers.all.begin());
  // The shard that has the partition reports it.
  if (index >= offers.own || holder->has_left) return {};
  const Tracked& tracked = tracked_[source];
  const auto is_ahead = [&](const Offer& offer) { return offer.time > tracked.time.watermark; };
  return {progress.partitions[index].name,
          std::ranges::any_of(offers.all, is_ahead) ? now - tracked.advanced_at : 0};
}

void SourceTimes::ReportStall(size_t source, const WatermarkHold& hold) {
  if (hold.held_for < kStallWarningAfter || std::exchange(tracked_[source].stall_reported, true))
    return;
  log::Warn(
      "source {}: partition {} holds event time back, so timers wait. It stops counting once it "
      "has been at its end for `event_time.idle_timeout`",
      graph_.sources[source].spec->name, hold.partition);
}

}  // namespace tailrace
