#include "daemon/runtime/reloader.h"

#include <csignal>
#include <cstring>
#include <filesystem>

#include <semaphore.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/log.h"
#include "daemon/runtime/stop_signals.h"

namespace tailrace {
namespace {

sem_t hang_ups;

// Read at the start, since an upgrade replaces the file. The reload then runs the new one.
const std::string& ProgramPath() {
  std::error_code ignored;
  static const std::string kPath = std::filesystem::read_symlink("/proc/self/exe", ignored);
  return kPath;
}

}  // namespace

Reloader::Reloader(std::string pipeline_file, std::function<void()> request_stop)
    : pipeline_file_(std::move(pipeline_file)), request_stop_(std::move(request_stop)) {
  ProgramPath();
  sem_init(&hang_ups, 0, 0);
  struct sigaction action{};
  action.sa_handler = [](int) { sem_post(&hang_ups); };
  action.sa_flags = SA_RESTART;
  sigaction(SIGHUP, &action, nullptr);
  watcher_ = std::jthread([this](const std::stop_token& done) { Watch(done); });
}

void Reloader::Watch(const std::stop_token& done) const {
  const std::stop_callback wake(done, [] { sem_post(&hang_ups); });
  while (!done.stop_requested()) {
    if (sem_wait(&hang_ups) != 0 || done.stop_requested()) continue;
    log::Info("reloading: checking {}", pipeline_file_);
    const Status fits = Check(done);
    if (done.stop_requested()) return;
    if (fits) return request_stop_();
    log::Write(log::Level::kError,
               fmt::format("not reloaded, since {}. The pipeline runs on as it was",
                           fits.error().message));
  }
}

Status Reloader::Check(const std::stop_token& done) const {
  const std::array<const char*, 6> arguments = {ProgramPath().c_str(),  "check", "--connect", "--",
                                                pipeline_file_.c_str(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  // Standard output may carry rows.
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr,
                                const_cast<char* const*>(arguments.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return Failed("{} does not start: {}", arguments[0], std::strerror(error));
  siginfo_t outcome{};
  {
    // The child is not reaped yet, so its id is still its own.
    const std::stop_callback end(done, [child] { kill(child, SIGKILL); });
    while (waitid(P_PID, child, &outcome, WEXITED | WNOWAIT) != 0 && errno == EINTR) {
    }
  }
  waitpid(child, nullptr, 0);
  if (outcome.si_code == CLD_EXITED && outcome.si_status == 0) return {};
  return Failed("`tailrace check --connect` has found the fault above");
}

Status ReplaceProcess(char** arguments) {
  if (!StopSignals::Uninstall()) return {};
  // A handled signal would get its default action in the new image, and this one's is to end it.
  std::ignore = std::signal(SIGHUP, SIG_IGN);
  std::ignore = std::fflush(nullptr);
  execv(ProgramPath().c_str(), arguments);
  return Failed("{} does not start: {}", ProgramPath(), std::strerror(errno));
}

}  // namespace tailrace
