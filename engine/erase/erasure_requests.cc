#include "engine/erase/erasure_requests.h"

#include <algorithm>
#include <array>

#include "common/base/crash_points.h"
#include "common/base/random.h"

namespace tailrace {
namespace {

constexpr FileFormat kErasureNoteFormat{"erasure-note", 1};
constexpr const char* kHeartbeatFile = "heartbeat";
constexpr std::array<std::string_view, 3> kOutcomeNames = {"not-found", "erased", "has-row"};
constexpr Micros kErasurePollOnDisk = 500 * kMillisecond;
constexpr Micros kErasurePollInStore = 2 * kSecond;

}  // namespace

Status ErasureRequests::Add(const std::string& id, const ErasureRequest& request) const {
  TRY(CreateRecord(storage_, folder_, id, request));
  CrashPoint("erasure-requested");
  return {};
}

Result<ErasureOutcome> ErasureRequests::TakeOutcome(const std::string& id) const {
  const std::string path = PathOf(id + ".outcome");
  const auto* const name =
      std::ranges::find(kOutcomeNames, TRY(ReadSealed(storage_, path, kErasureNoteFormat)).body);
  if (name == kOutcomeNames.end()) return Damaged(path, "it names no outcome");
  TRY(storage_.Delete(path));
  return static_cast<ErasureOutcome>(name - kOutcomeNames.begin());
}

Result<std::string> ErasureRequests::ReadHeartbeat() const {
  Result<std::string> read = storage_.Read(PathOf(kHeartbeatFile));
  return FailedWith(read, ErrorKind::kNotFound) ? "" : std::move(read);
}

Result<std::vector<std::string>> ErasureRequests::PendingIds() const {
  std::vector<std::string> names = TRY(storage_.List(folder_));
  std::erase_if(
      names, [](const std::string& name) { return name.contains('.') || name == kHeartbeatFile; });
  return names;
}

Result<ErasureRequest> ErasureRequests::Read(const std::string& id) const {
  return ReadRecord<ErasureRequest>(storage_, PathOf(id));
}

Status ErasureRequests::MarkBegun(const std::string& id) const {
  TRY(CreateSealed(storage_, folder_, id + ".begun", kErasureNoteFormat, std::string_view()));
  CrashPoint("erasure-begun");
  return {};
}

Status ErasureRequests::Finish(const std::string& id, ErasureOutcome outcome) const {
  TRY(ReplaceSealed(storage_, folder_, {id + ".outcome"}, kErasureNoteFormat,
                    kOutcomeNames.at(static_cast<size_t>(outcome))));
  TRY(storage_.Delete(PathOf(id)));
  return storage_.Delete(PathOf(id + ".begun"));
}

Status ErasureRequests::WriteHeartbeat() const {
  return ReplaceSealed(storage_, folder_, {kHeartbeatFile}, kErasureNoteFormat, RandomUuid());
}

ErasureWatch::ErasureWatch(const CheckpointLog& log, std::function<bool()> on_request)
    : requests_(log),
      on_request_(std::move(on_request)),
      timer_(log.Traits().has_high_latency ? kErasurePollInStore : kErasurePollOnDisk,
             [this] { Look(); }) {}

// An error only costs a look: the commit thread reports a checkpoint that cannot be reached.
void ErasureWatch::Look() {
  const std::vector<std::string> ids = requests_.PendingIds().value_or(std::vector<std::string>());
  if (ids.empty()) return;
  std::ignore = requests_.WriteHeartbeat();
  if (!std::ranges::includes(answered_, ids) && on_request_()) answered_ = {ids.begin(), ids.end()};
}

}  // namespace tailrace
