#include "engine/publish/plan_runner.h"

#include <algorithm>

#include "common/crash_points.h"
#include "common/log.h"
#include "engine/staged_rows.h"

namespace tailrace {
namespace {

std::string PlanPath(const std::string& sink, int64_t number) {
  return fmt::format("plans/{}/{}", sink, NumberName(number));
}

Result<std::optional<Plan>> ReadLastPlan(const CheckpointLog& log, const std::string& sink) {
  const std::vector<int64_t> numbers =
      TRY(ListNumbers(log.GetStorage(), log.Root() + "/plans/" + sink));
  if (numbers.empty()) return std::nullopt;
  return TRY(ReadRecord<Plan>(log.GetStorage(), log.Root() + "/" + PlanPath(sink, numbers.back())));
}

Result<bool> IsDone(const CheckpointLog& log, const std::string& sink, const Plan& plan) {
  if (plan.delivery.files.empty()) return true;
  return log.GetStorage().Exists(log.Root() + "/" + PlanPath(sink, plan.number) + ".done");
}

}  // namespace

PlanRunner::PlanRunner(const CheckpointLog& log, Destination& destination, std::string pipeline,
                       std::string sink, size_t memory_bytes, ResumePoint resumed)
    : log_(log),
      destination_(destination),
      pipeline_(std::move(pipeline)),
      sink_(std::move(sink)),
      staging_{&log.GetStorage(), log.Root(), "", memory_bytes},
      resumed_(std::move(resumed)) {}

Result<int64_t> PlanRunner::PublishedThrough(const CheckpointLog& log, const std::string& sink) {
  const std::optional<Plan> last = TRY(ReadLastPlan(log, sink));
  return last && TRY(IsDone(log, sink, *last)) ? last->delivery.marker.batch : -1;
}

void PlanRunner::Enqueue(const Commit& commit) {
  const auto rows = commit.output.find(sink_);
  if (rows == commit.output.end()) return;
  const std::scoped_lock lock(mutex_);
  pending_.push_back({commit.batch, commit.checksum, rows->second, commit.offsets, commit.time});
  pending_bytes_ += rows->second.size;
}

PlanRunner::Backlog PlanRunner::GetBacklog() const {
  const std::scoped_lock lock(mutex_);
  if (pending_.empty()) return {};
  return {pending_.front().batch, pending_bytes_, pending_.front().time};
}

std::vector<PlanRunner::Piece> PlanRunner::NextPieces() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Piece> pieces;
  uint64_t bytes = 0;
  for (auto piece = pending_.begin();
       piece != pending_.end() && bytes < destination_.LargestDeliveryBytes(); ++piece) {
    pieces.push_back(*piece);
    bytes += piece->rows.size;
  }
  return pieces;
}

Status PlanRunner::Step() {
  TRY(log_.CheckOwner());
  if (!has_fenced_) return TakeOver();
  if (!plan_ && std::exchange(needs_upkeep_, false)) {
    Result<std::optional<Plan>> upkeep = DraftUpkeep();
    if (!upkeep) {
      TRY(log_.CheckOwner());
      log::Warn("sink {}: its upkeep failed, and will be tried again: {}", sink_,
                upkeep.error().message);
    }
    plan_ = std::move(upkeep).value_or(std::nullopt);
    if (!plan_) return {};
    CrashPoint("compaction-prepared");
  }
  if (!plan_) {
    const std::vector<Piece> pieces = NextPieces();
    if (pieces.empty()) return {};
    plan_ = TRY(Draft(pieces));
    CrashPoint("delivery-prepared");
  }
  TRY(Execute(*plan_));
  plan_.reset();
  needs_upkeep_ = true;
  return DeleteLeftovers();
}

Status PlanRunner::Execute(const Plan& plan) {
  const auto written =
      CreateRecord(log_.GetStorage(), log_.Root(), PlanPath(sink_, plan.number), plan);
  // Only a newer owner can have taken the number, and that is the better explanation.
  if (!written) TRY(log_.CheckOwner());
  TRY(written);
  CrashPoint("plan-written");
  TRY(Finish(plan));
  last_number_ = plan.number;
  last_marker_ = plan.delivery.marker;
  return {};
}

// An empty plan takes the next number, so that an earlier owner that wakes up can write no more.
Status PlanRunner::TakeOver() {
  while (!has_fenced_) {
    const std::optional<Plan> last = TRY(ReadLastPlan(log_, sink_));
    TRY(log_.CheckOwner());
    Plan fence{.number = 1, .epoch = log_.Epoch(), .delivery = {.marker = {.batch = -1}}};
    if (last) {
      TRY(Finish(*last));
      fence.number = last->number + 1;
      fence.delivery.marker = last->delivery.marker;
    }
    const auto written =
        CreateRecord(log_.GetStorage(), log_.Root(), PlanPath(sink_, fence.number), fence);
    if (FailedWith(written, ErrorKind::kAlreadyExists)) continue;
    TRY(written);
    CrashPoint("plans-fenced");
    last_number_ = fence.number;
    last_marker_ = fence.delivery.marker;
    has_fenced_ = true;
  }
  return DeleteLeftovers();
}

Result<Marker> PlanRunner::MarkerAt(const Piece& piece) const {
  Marker marker{pipeline_, sink_, log_.Id(), 0, piece.batch, piece.commit};
  if (!piece.offsets) return marker;
  const auto entry = TRY(ReadRecord<OffsetsEntry>(log_.GetStorage(), log_.Root(), *piece.offsets));
  for (const auto& [source, progress] : entry.sources) {
    auto& offsets = marker.offsets[source];
    const auto earlier = resumed_.marker.offsets.find(source);
    for (const PartitionProgress& partition : progress.partitions) {
      if (partition.log.empty()) continue;
      int64_t& offset = offsets[partition.log] = partition.offset;
      if (earlier != resumed_.marker.offsets.end() && earlier->second.contains(partition.log))
        offset = std::max(offset, earlier->second.at(partition.log));
    }
  }
  return marker;
}

Status PlanRunner::BeginDraft() {
  // What a failed draft left would otherwise pile up while the destination is down.
  TRY(DeleteLeftovers());
  staging_.prefix =
      fmt::format("{}-{}-", log_.AttemptPath("staged/" + sink_, last_number_ + 1), ++drafts_);
  return {};
}

// A compaction carries the last marker on. When none is due, it is time to tidy.
Result<std::optional<Plan>> PlanRunner::DraftUpkeep() {
  TRY(BeginDraft());
  Result<std::optional<Delivery>> compaction =
      destination_.PrepareCompaction(last_marker_, staging_);
  if (compaction.value_or(std::nullopt))
    return Plan{last_number_ + 1, log_.Epoch(), compaction->value_or(Delivery())};

  TRY(destination_.Tidy([this] { return log_.CheckOwner(); }));
  TRY(std::move(compaction));
  return std::nullopt;
}

Result<Plan> PlanRunner::Draft(const std::vector<Piece>& pieces) {
  TRY(BeginDraft());
  const auto scan = [&](const Destination::RowVisitor& visit) -> Status {
    for (const Piece& piece : pieces) {
      const std::string bytes =
          TRY(ReadSealed(log_.GetStorage(), log_.Root(), piece.rows, kOutputFormat));
      for (std::string_view rows = bytes; !rows.empty();) TRY(visit(TakeStagedRow(rows)));
    }
    return {};
  };
  return Plan{last_number_ + 1, log_.Epoch(),
              TRY(destination_.Prepare(scan, TRY(MarkerAt(pieces.back())), staging_))};
}

Status PlanRunner::Finish(const Plan& plan) {
  // The plan's number may have been free only because a newer owner has cleaned it up.
  TRY(log_.CheckOwner());
  if (!TRY(IsDone(log_, sink_, plan))) {
    const bool is_there =
        plan.delivery.replaces.empty() && plan.delivery.marker.batch <= resumed_.published_through;
    if (!is_there) TRY(destination_.Apply(plan.delivery, staging_));
    if (!plan.delivery.replaces.empty()) ++compactions_;
    CrashPoint("plan-applied");
    TRY(CreateSealed(log_.GetStorage(), log_.Root(), PlanPath(sink_, plan.number) + ".done",
                     kPlanDoneFormat, std::string_view()));
    CrashPoint("plan-done");
  }
  const std::scoped_lock lock(mutex_);
  published_through_ = std::max(published_through_, plan.delivery.marker.batch);
  while (!pending_.empty() && pending_.front().batch <= published_through_) {
    pending_bytes_ -= pending_.front().rows.size;
    pending_.pop_front();
  }
  return {};
}

Status PlanRunner::DeleteIn(const std::string& folder,
                            const std::function<bool(const std::string&)>& is_leftover) {
  const std::string path = fmt::format("{}/{}/{}/", log_.Root(), folder, sink_);
  for (const std::string& name : TRY(log_.GetStorage().List(path))) {
    if (!is_leftover(name)) continue;
    TRY(log_.CheckOwner());
    TRY(log_.GetStorage().Delete(path + name));
    CrashPoint("staged-output-deleted");
  }
  return {};
}

// Between plans: what is published, and what attempts that never committed left behind.
Status PlanRunner::DeleteLeftovers() {
  TRY(DeleteIn("output", [&](const std::string& name) {
    const std::optional<Attempt> attempt = Attempt::Of(name);
    if (!attempt || attempt->epoch > log_.Epoch()) return false;
    // This owner's own may be about to commit.
    if (attempt->epoch == log_.Epoch()) return attempt->number <= published_through_;
    const std::scoped_lock lock(mutex_);
    const auto piece = std::ranges::lower_bound(pending_, attempt->number, {}, &Piece::batch);
    return piece == pending_.end() || !piece->rows.path.ends_with("/" + name);
  }));
  TRY(DeleteIn("staged", [&](const std::string& name) {
    const std::optional<Attempt> attempt = Attempt::Of(name);
    return attempt && attempt->epoch <= log_.Epoch();
  }));
  return DeleteIn("plans",
                  [&](const std::string& name) { return name < NumberName(last_number_); });
}

}  // namespace tailrace
