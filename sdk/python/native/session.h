#pragma once

// What Python's objects hold. They may outlive their handler, or be passed to another.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include <tailrace/tailrace.h>

#include "codec.h"

namespace tailrace::python {

struct InputColumns {
  std::string name;
  int32_t index;
  /// A struct's.
  Codec row;
  /// These two map a column's name to its index, and to its type.
  nb::dict fields;
  nb::dict types;
};

/// One handler's connection to the daemon.
struct Session {
  /// The one whose callback this thread is in.
  static inline thread_local const Session* current = nullptr;

  void CheckIsCurrent() const {
    if (current == this) {
      if (check_task.is_valid()) check_task();
      return;
    }
    throw HandlerError(
        "state, timers and outputs work only within a callback of the handler that declared them, "
        "on its thread. Keep them in `self`, not in the class or the module");
  }

  detail::Link link;
  /// Of InputColumns, by their index.
  std::vector<nb::object> inputs;
  std::vector<Codec> key;
  /// Set for a handler with coroutines. It throws in a task that an earlier call has left running.
  nb::object check_task;
  /// The rows of the on_block that is running.
  std::span<const TailraceRow* const> block;
};

/// Wraps one of the SDK's objects, and throws if it is used outside a callback of its own handler.
template <class T>
struct Guarded {
  std::shared_ptr<Session> session;
  T guarded;

  const T* operator->() const {
    session->CheckIsCurrent();
    return &guarded;
  }
};

/// It has its own copy of the row, so a handler may keep it.
struct OwnedRow {
  nb::object input;
  const InputColumns* columns;
  std::string tuple;
  Timestamp event_time;
  bool is_tombstone;
};

/// Describes a subclass of Handler for the rest of the process. `callbacks` names those that it
/// overrides.
const TailraceHandlerType* MakeHandlerType(nb::object handler_class, std::string name,
                                           const nb::set& callbacks);
/// The same for a subclass of Aggregate.
const TailraceHandlerType* MakeAggregateType(nb::object aggregate_class, std::string name);

/// Answers one call of `tailrace drive` on the socket. `load` gives a handler's description.
void ServeCall(int socket, const nb::callable& load);

}  // namespace tailrace::python
