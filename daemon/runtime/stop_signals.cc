#include "daemon/runtime/stop_signals.h"

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <ctime>

#include <semaphore.h>

#include "common/base/log.h"

namespace tailrace {
namespace {

constexpr int kSecondsToStop = 80;

// Posting a semaphore is one of the few things that a signal handler may do.
sem_t signals;
std::atomic<bool> has_stop_signal = false;

// Returns false if the time ran out first.
bool AwaitSignal(const timespec* deadline) {
  while ((deadline == nullptr ? sem_wait(&signals) : sem_timedwait(&signals, deadline)) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

void Watch(const std::stop_token& done, const std::function<void()>& request_stop) {
  const std::stop_callback wake(done, [] { sem_post(&signals); });
  AwaitSignal(nullptr);
  if (done.stop_requested()) return;

  request_stop();
  const timespec deadline{.tv_sec = std::time(nullptr) + kSecondsToStop};
  const bool signalled = AwaitSignal(&deadline);
  if (done.stop_requested()) return;
  log::Write(
      log::Level::kError,
      fmt::format("stopping at once, {}. The next run goes on from the last committed batch",
                  signalled ? "on a second signal" : "since an orderly stop takes too long"));
  std::_Exit(1);
}

}  // namespace

StopSignals::StopSignals(std::function<void()> request_stop) {
  sem_init(&signals, 0, 0);
  struct sigaction action{};
  action.sa_handler = [](int) {
    has_stop_signal = true;
    sem_post(&signals);
  };
  action.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &action, nullptr);
  sigaction(SIGINT, &action, nullptr);
  // A closed pipe is an error for its writer to report.
  action.sa_handler = SIG_IGN;
  sigaction(SIGPIPE, &action, nullptr);
  watcher_ = std::jthread(Watch, std::move(request_stop));
}

bool StopSignals::Uninstall() {
  for (const int signal : {SIGTERM, SIGINT}) std::ignore = std::signal(signal, SIG_DFL);
  return !has_stop_signal;
}

}  // namespace tailrace
