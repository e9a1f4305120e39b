#include "engine/publish/marker_check.h"

#include <algorithm>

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

Result<DestinationState> CheckDestination(Destination& destination, const CheckpointLog& log,
                                          const std::string& pipeline, const SinkSpec& sink) {
  // Markers first: an owner that is still running could carry them past a head read earlier.
  const std::vector<Marker> markers = TRY(destination.Inspect());
  const std::optional<Commit> head = TRY(log.ReadHead());
  MarkerContext context{.own = {pipeline, sink.name, log.Id(), 0, head ? head->batch : -1}};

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
  if (decisive == nullptr || sink.on_other_checkpoint == OnOtherCheckpoint::kAppend) return {};
  const bool can_resume = verdict != MarkerVerdict::kOtherWriter && !decisive->offsets.empty();
  if (can_resume && sink.on_other_checkpoint == OnOtherCheckpoint::kResume) {
    const bool is_backup = verdict == MarkerVerdict::kOtherHistory;
    return DestinationState{.to_resume =
                                ResumePoint{*decisive, is_backup ? context.own.batch : -1}};
  }
  return Invalid(
      "{} {}, so going on could double its rows. Point `checkpoint` at the one that wrote it, "
      "write somewhere new, or give the sink `on_other_checkpoint: append` to add to it anyway{}",
      destination.Location(), Explain(verdict, *decisive, log.Path()),
      can_resume ? ", or `resume` to go on from its offsets" : "");
}

}  // namespace tailrace
