#pragma once

// Takes the steps of `tailrace test` from a C++ test, in any framework. A step that fails throws.

#include <array>
#include <chrono>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <vector>

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tailrace::testing {

/// A difference, a wrong step, or the error that stopped the pipeline.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Each is a JSON object. Rows that are sent or expected may be YAML too.
using Rows = std::vector<std::string>;

/// A pipeline in a `tailrace` process of its own, with no broker and a clock that only steps move.
class Driver {
 public:
#ifdef TAILRACE_BINARY
  static constexpr const char* kBinary = TAILRACE_BINARY;
#else
  static constexpr const char* kBinary = "tailrace";
#endif

  explicit Driver(const std::string& pipeline_file, const std::string& binary = kBinary)
      : process_(binary, pipeline_file) {
    ReadReply();
  }

  /// Any step of a cases file, as YAML. Returns the rows that it shows.
  Rows Step(const std::string& step) {
    process_.Write(step + '\0');
    return ReadReply();
  }

  void Send(const std::string& source, const Rows& rows) { StepWith("send", source, rows); }
  /// Each is the bytes of a record's value, or a line of a file.
  void SendRaw(const std::string& source, const std::vector<std::string>& values) {
    Rows records;
    for (const std::string& value : values)
      records.push_back("{value_base64: '" + Base64(value) + "'}");
    StepWith("send_raw", source, records);
  }
  void Delete(const std::string& source, const Rows& keys) { StepWith("delete", source, keys); }
  void Expect(const std::string& sink, const Rows& rows) { StepWith("expect", sink, rows); }
  void SetClock(const std::string& time) { Step("clock: " + time); }
  void Advance(std::chrono::microseconds by) {
    Step("advance: " + std::to_string(by.count()) + "us");
  }
  void SetWatermark(const std::string& time) { Step("watermark: " + time); }
  /// With the same pipeline, unless another file is given.
  void Restart(const std::string& pipeline_file = "") { Step("restart: " + pipeline_file); }

  /// The rows that the sink got since the last step that read it.
  Rows Take(const std::string& sink) { return Step("show: {sink: " + sink + "}"); }
  /// Of `OPERATOR.VARIABLE`.
  Rows State(const std::string& variable) { return Step("show: {state: " + variable + "}"); }
  Rows Timers(const std::string& op) { return Step("show: {timers: " + op + "}"); }

 private:
  class Process {
   public:
    Process(std::string binary, std::string pipeline_file) {
      std::array<int, 2> ends{};
      if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
        throw Failure("no more files can be opened");
      posix_spawn_file_actions_t actions;
      posix_spawn_file_actions_init(&actions);
      posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
      posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
      std::string command = "drive";
      std::array<char*, 4> words = {binary.data(), command.data(), pipeline_file.data(), nullptr};
      const int error = posix_spawnp(&id_, words[0], &actions, nullptr, words.data(), environ);
      posix_spawn_file_actions_destroy(&actions);
      close(ends[1]);
      socket_ = ends[0];
      if (error == 0) return;
      close(socket_);
      throw Failure(binary + " does not start. Put it on PATH, or give its path");
    }
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process() {
      close(socket_);
      waitpid(id_, nullptr, 0);
    }

    void Write(std::string_view bytes) const {
      while (!bytes.empty())
        bytes.remove_prefix(Moved(send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL)));
    }

    std::string ReadLine() {
      size_t end = 0;
      while ((end = unread_.find('\n')) == std::string::npos) {
        std::array<char, 4096> chunk{};
        unread_.append(chunk.data(), Moved(read(socket_, chunk.data(), chunk.size())));
      }
      std::string line = unread_.substr(0, end);
      unread_.erase(0, end + 1);
      return line;
    }

   private:
    static size_t Moved(ssize_t count) {
      if (count > 0) return static_cast<size_t>(count);
      if (count < 0 && errno == EINTR) return 0;
      throw Failure("tailrace has ended. Its standard error says why");
    }

    pid_t id_ = 0;
    int socket_ = -1;
    std::string unread_;
  };

  static std::string Base64(const std::string& bytes) {
    constexpr std::string_view kDigits =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::string text;
    for (size_t bit = 0; bit < 8 * bytes.size(); bit += 6) {
      // A string ends in a zero byte.
      const auto byte = [&](size_t next) {
        return static_cast<unsigned char>(bytes[(bit / 8) + next]);
      };
      text += kDigits[((byte(0) << 8 | byte(1)) >> (10 - (bit % 8))) & 63];
    }
    return text.append((4 - (text.size() % 4)) % 4, '=');
  }

  void StepWith(const std::string& kind, const std::string& target, const Rows& rows) {
    std::string list;
    for (const std::string& row : rows) list += (list.empty() ? "" : ", ") + row;
    Step("{" + kind + ": {" + target + ": [" + list + "]}}");
  }

  Rows ReadReply() {
    Rows rows;
    std::string error;
    for (std::string line; (line = process_.ReadLine()) != "end";) {
      const std::string rest = line.substr(line.find(' ') + 1);
      if (line.starts_with("row ")) rows.push_back(rest);
      if (line.starts_with("error ")) error += (error.empty() ? "" : "\n") + rest;
    }
    if (!error.empty()) throw Failure(error);
    return rows;
  }

  Process process_;
};

}  // namespace tailrace::testing
