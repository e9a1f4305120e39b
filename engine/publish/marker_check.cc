#include "engine/publish/marker_check.h"

#include <algorithm>
#include <ranges>

#include "common/ports/read_ahead.h"

namespace tailrace {
namespace {

std::string Explain(MarkerVerdict verdict, const Marker& marker, const std::string& checkpoint) {
  if (verdict == MarkerVerdict::kOtherWriter) {
    return fmt::format("was written by sink {} of the pipeline '{}'", marker.sink, marker.pipeline);
  }
  if (verdict == MarkerVerdict::kOtherCheckpoint) {
    return fmt::format("was written from another checkpoint than {}, up to its batch {}",
                       checkpoint, marker.batch);
  }
  return fmt::format("has batch {}, which the checkpoint {} lacks, as after restoring a backup",
                     marker.batch, checkpoint);
}

}  // namespace

MarkerVerdict JudgeMarker(const Marker& marker, const MarkerContext& context) {
  if (marker.pipeline != context.own.pipeline || marker.sink != context.own.sink) {
    return MarkerVerdict::kOtherWriter;
  }
  if (marker.checkpoint != context.own.checkpoint) return MarkerVerdict::kOtherCheckpoint;
  const bool differs = context.commit && !marker.commit.empty() && marker.commit != *context.commit;
  return marker.batch > context.own.batch || differs ? MarkerVerdict::kOtherHistory
                                                     : MarkerVerdict::kOurs;
}

namespace {

Result<DestinationState> CheckMarkers(const std::vector<Marker>& markers,
                                      const Destination& destination, const CheckpointLog& log,
                                      const std::string& pipeline, const SinkSpec& sink) {
  const std::optional<Commit> head = TRY(log.ReadHead());
  MarkerContext context{
      .own = {pipeline, sink.name, log.Id(), log.GetShard().index, head ? head->batch : kNoBatch}};

  // The marker that says most about this sink decides.
  const Marker* decisive = nullptr;
  MarkerVerdict verdict = MarkerVerdict::kOtherWriter;
  for (const Marker& marker : markers) {
    context.commit.reset();
    if (marker.checkpoint == log.Id()) {
      const Result<Commit> commit = log.Read(marker.batch);
      if (!FailedWith(commit, ErrorKind::kNotFound)) context.commit = TRY(commit).checksum;
    }
    const MarkerVerdict judged = JudgeMarker(marker, context);
    if (judged == MarkerVerdict::kOurs) return DestinationState{marker.batch};
    if (decisive == nullptr || judged > verdict) {
      decisive = &marker;
      verdict = judged;
    }
  }
  if (decisive == nullptr) return {};
  const bool is_backup = verdict == MarkerVerdict::kOtherHistory;
  ResumePoint point{*decisive, is_backup ? context.own.batch : kNoBatch};
  if (is_backup && sink.has_index && log.GetShard().IsOneOfSeveral()) {
    return Invalid(
        "{} {}, so the shards' indexes no longer fit it. Use a new checkpoint, and give the sink "
        "`on_other_checkpoint: append`",
        destination.Location(), Explain(verdict, *decisive, log.Path()));
  }
  if (sink.on_other_checkpoint == OnOtherCheckpoint::kAppend) {
    // A keyed table notes the marker even so, since its index is rebuilt for that.
    point.marker.offsets.clear();
    return sink.has_index ? DestinationState{.to_resume = point} : DestinationState();
  }
  const bool can_resume = verdict != MarkerVerdict::kOtherWriter && !decisive->offsets.empty() &&
                          !(destination.IsShared() && log.GetShard().IsOneOfSeveral());
  if (can_resume && sink.on_other_checkpoint == OnOtherCheckpoint::kResume)
    return DestinationState{.to_resume = point};
  return Invalid(
      "{} {}, so going on could double its rows. Point `checkpoint` at the one that wrote it, "
      "write somewhere new, or give the sink `on_other_checkpoint: append` to add to it anyway{}",
      destination.Location(), Explain(verdict, *decisive, log.Path()),
      can_resume ? ", or `resume` to go on from its offsets" : "");
}

}  // namespace

Result<DestinationState> CheckDestination(Destination& destination, const CheckpointLog& log,
                                          const std::string& pipeline, const SinkSpec& sink) {
  // Read the markers before the head. In the other order, an owner that is still running could
  // publish in between, and its marker would seem to be ahead of the checkpoint.
  std::vector<Marker> markers = TRY(destination.Inspect());
  const Shard shard = log.GetShard();
  const auto is_of_sibling = [&](const Marker& marker) {
    return marker.checkpoint == log.Id() && marker.sink == sink.name && marker.shard != shard.index;
  };
  const auto siblings =
      markers | std::views::filter(is_of_sibling) | std::ranges::to<std::vector>();
  ReadAhead<DestinationState> checked(log.Traits(), siblings.size(), [&](size_t i) {
    return CheckMarkers({siblings[i]}, destination, log.Sibling(siblings[i].shard), pipeline, sink);
  });
  for (size_t i = 0; i < siblings.size(); ++i) TRY(checked.Next());
  // Once any shard has written here, the destination is this checkpoint's.
  std::erase_if(markers, [&](const Marker& marker) {
    return is_of_sibling(marker) || (!siblings.empty() && marker.checkpoint != log.Id());
  });
  return CheckMarkers(markers, destination, log, pipeline, sink);
}

}  // namespace tailrace
