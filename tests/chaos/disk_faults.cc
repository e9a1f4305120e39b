// Preloaded into the daemon, it makes the disk and the clock misbehave. disk.py steers it through
// the file that DISK_FAULTS names.

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <thread>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

using namespace std::chrono_literals;

enum Fault : uint8_t {
  kNone,
  // These strike once.
  kFailedSync,
  kPowerCut,
  kTornWrite,
  kPartialUpload,
  kLostReply,
  kLateRequest,
  // These last until they are called off.
  kNoSpace,
  kThrottling,
  kStall,
};

struct Control {
  std::atomic<int64_t> fault;
  /// How many more chances it lets pass.
  std::atomic<int64_t> countdown;
  std::atomic<int64_t> strikes;
  std::atomic<int64_t> clock_shift_seconds;
  /// How the paths start that it strikes at.
  std::array<char, 1024> scope;
};

int OpenNamedBy(const char* variable, int flags) {
  const char* path = std::getenv(variable);
  return path == nullptr ? -1 : open(path, flags | O_CLOEXEC);
}

Control& TheControl() {
  static auto* control =
      static_cast<Control*>(mmap(nullptr, sizeof(Control), PROT_READ | PROT_WRITE, MAP_SHARED,
                                 OpenNamedBy("DISK_FAULTS", O_RDWR), 0));
  return *control;
}

std::string PathOf(int descriptor) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
}

bool Strikes(Fault fault, const std::string& path) {
  Control& control = TheControl();
  if (control.fault != fault || !path.starts_with(control.scope.data())) return false;
  const int64_t left = control.countdown--;
  if (left > 0 || (left < 0 && fault < kNoSpace)) return false;
  ++control.strikes;
  return true;
}

bool Strikes(Fault fault, int descriptor) {
  return TheControl().fault == fault && descriptor > STDERR_FILENO &&
         Strikes(fault, PathOf(descriptor));
}

int Refuse(int error) {
  errno = error;
  return -1;
}

// What a sync is about to make durable: a file's size, or the names in a folder.
std::string Durable(int descriptor) {
  struct stat status{};
  fstat(descriptor, &status);
  if (!S_ISDIR(status.st_mode))
    return "size " + std::to_string(status.st_ino) + " " + std::to_string(status.st_size) + "\n";
  std::string names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(PathOf(descriptor), error);
       !error && entry != end(entry); entry.increment(error))
    names += "name " + entry->path().string() + "\n";
  return names;
}

int Sync(long call, int descriptor) {
  static const int kJournal = OpenNamedBy("DISK_JOURNAL", O_WRONLY | O_APPEND);
  if (Strikes(kFailedSync, descriptor)) return Refuse(EIO);
  if (Strikes(kPowerCut, descriptor)) std::ignore = std::raise(SIGKILL);
  const std::string durable = kJournal < 0 ? "" : Durable(descriptor);
  const long result = syscall(call, descriptor);
  if (result == 0 && kJournal >= 0) syscall(SYS_write, kJournal, durable.data(), durable.size());
  return static_cast<int>(result);
}

int Link(const std::string& from, const std::string& to, int flags) {
  const auto link = [&] {
    return static_cast<int>(
        syscall(SYS_linkat, AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), flags));
  };
  if (Strikes(kLostReply, to)) {
    link();
    return Refuse(EIO);
  }
  if (Strikes(kLateRequest, to)) {
    // The request carries its content, whatever becomes of the caller's file.
    std::thread([to, held = open(from.c_str(), O_RDONLY | O_CLOEXEC)] {
      std::this_thread::sleep_for(150ms);
      const std::string source = "/proc/self/fd/" + std::to_string(held);
      syscall(SYS_linkat, AT_FDCWD, source.c_str(), AT_FDCWD, to.c_str(), AT_SYMLINK_FOLLOW);
      close(held);
    }).detach();
    return Refuse(ETIMEDOUT);
  }
  if (Strikes(kThrottling, to)) {
    if (TheControl().strikes % 3 == 0) return Refuse(EAGAIN);
    std::this_thread::sleep_for(40ms);
  }
  while (Strikes(kStall, to)) std::this_thread::sleep_for(10ms);
  return link();
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

ssize_t write(int descriptor, const void* bytes, size_t size) {
  if (Strikes(kNoSpace, descriptor)) return Refuse(ENOSPC);
  const bool is_torn = Strikes(kTornWrite, descriptor);
  if (!is_torn && !Strikes(kPartialUpload, descriptor))
    return syscall(SYS_write, descriptor, bytes, size);
  syscall(SYS_write, descriptor, bytes, size / 2);
  if (is_torn) std::ignore = std::raise(SIGKILL);
  return Refuse(EIO);
}

int fsync(int descriptor) { return Sync(SYS_fsync, descriptor); }
int fdatasync(int descriptor) { return Sync(SYS_fdatasync, descriptor); }
int link(const char* from, const char* to) noexcept { return Link(from, to, 0); }
// The daemon gives only absolute paths.
int linkat(int /*from_folder*/, const char* from, int /*to_folder*/, const char* to,
           int flags) noexcept {
  return Link(from, to, flags);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)

// Only C++'s clock jumps. The C libraries give their deadlines to the kernel, whose clock stays.
std::chrono::system_clock::time_point std::chrono::system_clock::now() noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return time_point(seconds(now.tv_sec + TheControl().clock_shift_seconds) +
                    nanoseconds(now.tv_nsec));
}
