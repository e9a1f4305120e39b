#include "connectors/kafka/start_offsets.h"

#include <set>

namespace tailrace {
namespace {

Result<StartOffsets> FirstStart(const KafkaStart& start, const TopicBounds& bounds) {
  StartOffsets chosen;
  for (const auto& [place, first] : bounds.firsts) {
    int64_t offset = start.time ? bounds.at_time.at(place) : first;
    if (start.at_latest || offset < 0) offset = bounds.ends.at(place);
    chosen.partitions[place].offset = offset;
  }
  for (const auto& [place, offset] : start.offsets) {
    if (!bounds.firsts.contains(place)) {
      return Invalid("kafka.start: the source has no partition {} of '{}'. Remove it", place.id,
                     place.topic);
    }
    if (offset < bounds.firsts.at(place) || offset > bounds.ends.at(place)) {
      return Invalid("kafka.start: partition {} of '{}' has no offset {}. Give one from {} to {}",
                     place.id, place.topic, offset, bounds.firsts.at(place), bounds.ends.at(place));
    }
    chosen.partitions[place].offset = offset;
  }
  return chosen;
}

// Empty if the stored offset can be one of this topic.
std::string SignOfRecreation(const LogName& stored, int64_t offset,
                             const TopicStates::value_type& topic, const TopicBounds& bounds) {
  if (stored.IsOlderThan(topic.second))
    return fmt::format("its id is {}, and the checkpoint has {}", topic.second.id, stored.topic_id);
  const auto end = bounds.ends.find({topic.first, stored.place.id});
  if (end == bounds.ends.end()) return fmt::format("it has no partition {}", stored.place.id);
  if (offset <= end->second || !stored.topic_id.empty()) return "";
  return fmt::format("partition {} ends at offset {}, and the checkpoint is at {}", stored.place.id,
                     end->second, offset);
}

Status AcceptLoss(const KafkaSourceOptions& options, std::string loss, StartOffsets& chosen) {
  if (!options.skip_lost_data)
    return Failed("{}. To go on without them, set `kafka.on_data_loss: skip`", loss);
  if (!std::ranges::contains(chosen.warnings, loss)) chosen.warnings.push_back(std::move(loss));
  return {};
}

Status GoOn(const KafkaSourceOptions& options, const TopicBounds& bounds,
            const TopicPartition& place, PartitionProgress progress, StartOffsets& chosen) {
  const int64_t first = bounds.firsts.at(place);
  const int64_t end = bounds.ends.at(place);
  if (progress.offset < first) {
    TRY(AcceptLoss(
        options,
        fmt::format(
            "the offsets {} to {} of partition {} of '{}' were deleted before they were read",
            progress.offset, first - 1, place.id, place.topic),
        chosen));
  } else if (progress.offset > end) {
    TRY(AcceptLoss(
        options,
        fmt::format(
            "the brokers have lost the offsets {} to {} of partition {} of '{}', which were read",
            end, progress.offset - 1, place.id, place.topic),
        chosen));
  }
  progress.offset = std::clamp(progress.offset, first, std::max(first, end));
  chosen.partitions[place] = std::move(progress);
  return {};
}

}  // namespace

Result<StartOffsets> ChooseStartOffsets(const KafkaSourceOptions& options,
                                        const Subscription& subscription, const TopicBounds& bounds,
                                        const std::vector<PartitionProgress>& stored) {
  if (stored.empty()) return FirstStart(options.start, bounds);
  StartOffsets chosen = TRY(FirstStart({}, bounds));
  std::set<std::string> recreated;
  for (const PartitionProgress& progress : stored) {
    const LogName name = LogName::Parse(progress.log);
    const auto* topic = name.FindIn(bounds.topics);
    if (topic == nullptr) continue;
    const std::string sign = SignOfRecreation(name, progress.offset, *topic, bounds);
    if (sign.empty() || !recreated.insert(topic->first).second) continue;
    const std::string news =
        fmt::format("the topic '{}' was deleted and made again, or is on another cluster: {}",
                    topic->first, sign);
    if (!options.rereads_recreated) {
      return Invalid(
          "{}. To keep the state and read it from its start, set `kafka.on_recreated: reread`",
          news);
    }
    chosen.warnings.push_back(news + ". It is read from its start");
  }
  for (const PartitionProgress& progress : stored) {
    const LogName name = LogName::Parse(progress.log);
    const auto* topic = name.FindIn(bounds.topics);
    if (topic != nullptr && !recreated.contains(topic->first)) {
      TRY(GoOn(options, bounds, {topic->first, name.place.id}, progress, chosen));
    } else if (topic == nullptr && subscription.Matches(name.place.topic)) {
      TRY(AcceptLoss(
          options,
          fmt::format("the topic '{}' was deleted, with any records that had not been read",
                      name.place.topic),
          chosen));
    }
  }
  return chosen;
}

}  // namespace tailrace
