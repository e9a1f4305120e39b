#pragma once

// Carries the handler ABI over a socket, so that a Python test's own process can hold the handlers
// that `tailrace drive` calls. Both ends are of one build. The includer supplies abi.h.
//
// The driver sends a Callback with its arguments. The test's process sends any number of requests,
// each of which is answered, and then a kReturn.

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

#include <sys/socket.h>

namespace tailrace::wire {

enum class Callback : uint8_t {
  kLoad,
  kCreate,
  kOnRow,
  kOnRows,
  kOnBlock,
  kOnTimer,
  kOnInitialState,
  kOnBroadcast,
  kAggregate,
  kDestroy,
};

/// From kFirstPlain on, they stand for kPlainFunctions.
enum Request : uint8_t { kReturn, kLastError, kFail, kReadInfo, kScan, kListTimers, kFirstPlain };

/// The host's functions whose arguments are values, or point to one. One that is not const is a
/// result.
inline constexpr std::tuple kPlainFunctions{&TailraceHost::param,
                                            &TailraceHost::param_at,
                                            &TailraceHost::input_at,
                                            &TailraceHost::column_at,
                                            &TailraceHost::input,
                                            &TailraceHost::initial_state,
                                            &TailraceHost::column,
                                            &TailraceHost::key_column,
                                            &TailraceHost::require_clock,
                                            &TailraceHost::declare_state,
                                            &TailraceHost::declare_output,
                                            &TailraceHost::declare_output_like,
                                            &TailraceHost::current_key,
                                            &TailraceHost::read_time,
                                            &TailraceHost::emit,
                                            &TailraceHost::get,
                                            &TailraceHost::put,
                                            &TailraceHost::remove,
                                            &TailraceHost::clear,
                                            &TailraceHost::set_timer,
                                            &TailraceHost::delete_timer,
                                            &TailraceHost::emit_tombstone,
                                            &TailraceHost::async_timeout,
                                            &TailraceHost::for_row};

template <class Argument>
inline constexpr bool kIsResult =
    std::is_pointer_v<Argument> && !std::is_const_v<std::remove_pointer_t<Argument>>;

/// Which of its optional callbacks a handler has.
struct Callbacks {
  bool is_aggregate;
  bool on_rows;
  bool on_block;
  bool on_initial_state;
  bool on_broadcast;
};

/// The members that point to bytes.
template <class T>
auto BytesIn(T& value) {
  using Bare = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Bare, TailraceBytes>) {
    return std::tie(value);
  } else if constexpr (std::is_same_v<Bare, TailraceParam>) {
    return std::tie(value.text);
  } else if constexpr (std::is_same_v<Bare, TailraceRow>) {
    return std::tie(value.tuple);
  } else if constexpr (std::is_same_v<Bare, TailraceTimer>) {
    return std::tie(value.tag);
  } else if constexpr (std::is_same_v<Bare, TailraceColumn>) {
    return std::tie(value.name, value.type);
  } else if constexpr (std::is_same_v<Bare, TailraceInfo>) {
    return std::tie(value.pipeline, value.operator_name, value.checkpoint_id);
  } else {
    return std::tie();
  }
}

/// Values, each followed by the bytes that it points to. What is taken points into the message.
class Message {
 public:
  template <class... T>
  Message& Put(const T&... values) {
    (PutOne(values), ...);
    return *this;
  }

  template <class T>
  T Take() {
    T value;
    std::memcpy(static_cast<void*>(&value), Skip(sizeof(T)), sizeof(T));
    std::apply([&](auto&... bytes) { ((bytes.data = Skip(bytes.size)), ...); }, BytesIn(value));
    return value;
  }
  bool HasMore() const { return taken_ < bytes_.size(); }

  /// These two return false if the other end is gone.
  bool Send(int socket) {
    size_t size = bytes_.size();
    return Move(send, socket, &size, sizeof size) && Move(send, socket, bytes_.data(), size);
  }
  bool Receive(int socket) {
    size_t size = taken_ = 0;
    if (!Move(recv, socket, &size, sizeof size)) return false;
    bytes_.resize(size);
    return Move(recv, socket, bytes_.data(), size);
  }

 private:
  template <class T>
  void PutOne(const T& value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T));
    std::apply([&](auto&... bytes) { (bytes_.append(bytes.data, bytes.size), ...); },
               BytesIn(value));
  }

  const char* Skip(size_t size) { return bytes_.data() + std::exchange(taken_, taken_ + size); }

  static bool Move(auto* function, int socket, void* start, size_t size) {
    for (size_t done = 0; done < size;) {
      const ssize_t moved =
          function(socket, static_cast<char*>(start) + done, size - done, MSG_NOSIGNAL);
      if (moved == 0 || (moved < 0 && errno != EINTR)) return false;
      if (moved > 0) done += static_cast<size_t>(moved);
    }
    return true;
  }

  std::string bytes_;
  size_t taken_ = 0;
};

}  // namespace tailrace::wire
