#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "abi.h"
#include "tuple.h"

namespace tailrace {

/// What the SDK throws when the daemon refuses a call or a value does not fit.
class HandlerError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace detail {

inline TailraceBytes ToAbi(std::string_view text) { return {text.data(), text.size()}; }
inline TailraceBytes ToAbi(TupleView tuple) { return ToAbi(tuple.Encoded()); }
inline std::string_view FromAbi(TailraceBytes bytes) { return {bytes.data, bytes.size}; }

/// A handler's connection to the daemon.
struct Link {
  const TailraceHost* host;
  TailraceSession* session;
  TupleWriter key_scratch;
  TupleWriter value_scratch;

  /// Calls one of the host's functions, and throws if it refuses.
  template <class Function, class... Args>
  int32_t Call(Function TailraceHost::* function, Args... args) const {
    const int32_t result = (host->*function)(session, args...);
    if (result < 0) ThrowRefusal();
    return result;
  }

  /// Runs a callback from the daemon. No exception may cross the ABI.
  template <class Callback>
  int32_t Guard(Callback callback) const noexcept {
    try {
      callback();
      return 0;
    } catch (const std::exception& error) {
      host->fail(session, ToAbi(error.what()));
    } catch (...) {
      host->fail(session, ToAbi("it threw something that is no std::exception"));
    }
    return -1;
  }

  [[noreturn, gnu::cold, gnu::noinline]] void ThrowRefusal() const {
    throw HandlerError(std::string(FromAbi(host->last_error(session))));
  }
};

}  // namespace detail
}  // namespace tailrace
