#include "daemon/runtime/reloader.h"

#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <fcntl.h>
#include <semaphore.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/descriptor.h"
#include "common/base/log.h"
#include "common/base/units.h"
#include "common/base/waker.h"
#include "daemon/runtime/stop_signals.h"

namespace tailrace {
namespace {

constexpr Micros kLongestStop = 30 * kSecond;
constexpr Micros kReloadPoll = 10 * kMillisecond;

sem_t hang_ups;

// Read at the start, since an upgrade replaces the file. The reload then runs the new one.
const std::string& ProgramPath() {
  std::error_code ignored;
  static const std::string kPath = std::filesystem::read_symlink("/proc/self/exe", ignored);
  return kPath;
}

}  // namespace

Reloader::Reloader(std::string pipeline_file, char** arguments, std::function<void()> request_stop)
    : pipeline_file_(std::move(pipeline_file)),
      arguments_(arguments),
      request_stop_(std::move(request_stop)) {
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
    std::optional<Status> fits;
    while (!fits && !done.stop_requested()) {
      log::Info("reloading: checking {}", pipeline_file_);
      fits = Check();
    }
    if (!fits || done.stop_requested()) return;
    if (*fits) return AwaitStop(done);
    log::Write(log::Level::kError,
               "not reloaded, and the pipeline runs on as it was: " + fits->error().message);
  }
}

std::optional<Status> Reloader::Check() const {
  const std::array<const char*, 6> arguments = {ProgramPath().c_str(),  "check", "--connect", "--",
                                                pipeline_file_.c_str(), nullptr};
  // Standard output may carry rows, and the log may be JSON.
  const Descriptor output(memfd_create("check", MFD_CLOEXEC));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&actions, output.Number(), stream);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr,
                                const_cast<char* const*>(arguments.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return Failed("{} does not start: {}", arguments[0], std::strerror(error));
  int status = -1;
  for (; waitpid(child, &status, WNOHANG) == 0; Sleep(kReloadPoll)) {
    if (sem_trywait(&hang_ups) != 0) continue;
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
    return std::nullopt;
  }
  if (status == 0) return Status();
  std::ostringstream said;
  said << std::ifstream(fmt::format("/proc/self/fd/{}", output.Number())).rdbuf();
  const std::string text = said.str();
  return Failed("`tailrace check --connect` has failed\n{}", text.substr(0, text.rfind('\n')));
}

void Reloader::AwaitStop(const std::stop_token& done) const {
  request_stop_();
  for (const Micros deadline = SteadyNow() + kLongestStop; SteadyNow() < deadline;
       Sleep(kReloadPoll)) {
    if (done.stop_requested()) return;
  }
  log::Warn("reloading at once, since the open batch has not ended within {}. It is done again",
            FormatDuration(kLongestStop));
  // The run still holds its locks and its port.
  std::error_code ignored;
  for (const auto& open : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    if (const int number = std::stoi(open.path().filename()); number > STDERR_FILENO)
      fcntl(number, F_SETFD, FD_CLOEXEC);
  }
  if (const Status replaced = ReplaceProcess(arguments_); !replaced)
    log::Write(log::Level::kError, replaced.error().message);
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
