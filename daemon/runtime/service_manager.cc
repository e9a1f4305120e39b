#include "daemon/runtime/service_manager.h"

#include <cstdlib>

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/base/log.h"
#include "common/row/text_values.h"

namespace tailrace {
namespace {

// A start that makes progress extends systemd's timeout by this much each time.
constexpr Micros kStartExtension = 5 * kMinute;

std::string VariableOrEmpty(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::optional<Micros> WatchdogTimeout() {
  const std::string owner = VariableOrEmpty("WATCHDOG_PID");
  if (!owner.empty() && ParseInteger(owner) != getpid()) return std::nullopt;
  return ParseInteger(VariableOrEmpty("WATCHDOG_USEC"));
}

}  // namespace

ServiceManager::ServiceManager(const ShardRegistry& registry)
    : registry_(registry), address_(VariableOrEmpty("NOTIFY_SOCKET")) {
  if (address_.empty()) return;
  if (address_.size() > sizeof(sockaddr_un::sun_path) ||
      (address_[0] != '/' && address_[0] != '@')) {
    log::Warn("NOTIFY_SOCKET names no Unix socket, so systemd is told nothing. Unset it");
    return;
  }
  if (address_[0] == '@') address_[0] = '\0';
  socket_ = Descriptor(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const std::optional<Micros> timeout = WatchdogTimeout();
  has_watchdog_ = timeout.has_value();
  poller_.emplace(std::clamp(timeout.value_or(kNever) / 4, kMillisecond, kSecond),
                  [this] { Poll(); });
}

void ServiceManager::OnPhase(RunPhase phase) {
  if (phase == RunPhase::kRunning) is_ready_unsent_ = !Notify("READY=1");
  if (phase == RunPhase::kPublishing && !is_reloading_) Notify("STOPPING=1");
}

void ServiceManager::OnReload() {
  is_reloading_ = true;
  Notify("RELOADING=1");
}

void ServiceManager::Poll() {
  if (is_ready_unsent_) is_ready_unsent_ = !Notify("READY=1");
  const std::string problems = registry_.HealthProblems();
  const RunPhase phase = registry_.Phase();
  const Micros commit = registry_.CommittingSince();
  const bool is_stuck = std::exchange(commit_seen_, commit) == commit && commit != kNever;
  if (has_watchdog_ && problems.empty() && !is_stuck) Notify("WATCHDOG=1");

  const int64_t restored = registry_.RestoredBytes().done;
  if (std::exchange(restored_seen_, restored) != restored ||
      (phase == RunPhase::kLoading && problems.empty())) {
    Notify(fmt::format("EXTEND_TIMEOUT_USEC={}", kStartExtension));
  }

  std::string status(NameOf(phase));
  registry_.Visit([&](int, const ShardRegistry::Entry& entry) {
    if (phase != RunPhase::kRunning) return;
    status += fmt::format(", {}batch {}", entry.parts.graph.spec->shard.Prefix(),
                          entry.control.batches.LastBatch());
  });
  if (!problems.empty()) status = problems.substr(0, problems.find('\n'));
  if (status != status_ && Notify("STATUS=" + status)) status_ = status;
}

// It does not wait while systemd's queue is full, since the next poll sends another message.
bool ServiceManager::Notify(const std::string& message) const {
  if (!socket_.IsOpen()) return false;
  sockaddr_un to{.sun_family = AF_UNIX};
  address_.copy(to.sun_path, sizeof to.sun_path);
  return sendto(socket_.Number(), message.data(), message.size(), MSG_NOSIGNAL | MSG_DONTWAIT,
                reinterpret_cast<const sockaddr*>(&to),
                offsetof(sockaddr_un, sun_path) + address_.size()) >= 0;
}

bool LogsToJournal() {
  struct stat status{};
  return fstat(STDERR_FILENO, &status) == 0 &&
         VariableOrEmpty("JOURNAL_STREAM") == fmt::format("{}:{}", status.st_dev, status.st_ino);
}

}  // namespace tailrace
