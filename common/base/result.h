#pragma once

#include <cstdint>
#include <expected>
#include <string>
#include <utility>

#include <fmt/format.h>

namespace tailrace {

/// Tells the caller what it may do next.
enum class ErrorKind : uint8_t {
  kInvalid,         ///< A wrong call, configuration or checkpoint. Retrying cannot help.
  kFailed,          ///< It did not happen. A retry may work.
  kOutcomeUnknown,  ///< It may have happened. Look again, and delete nothing.
  kNotFound,
  kAlreadyExists,  ///< Another writer was first.
  kCorrupt,        ///< Stored bytes are not what was written.
  kRowRefused,     ///< A delivery has not happened, and one of its rows keeps it from happening.
  kTooLarge,       ///< A delivery has not happened, and one of fewer batches may.
  kDeferred,       ///< A record cannot be taken yet. Offer it again later.
  kFenced,         ///< A newer owner has the checkpoint. Stop.
};

/// A message for users names the location, the cause and the remedy.
struct Error {
  ErrorKind kind;
  std::string message;
};

template <class T>
using Result = std::expected<T, Error>;
using Status = Result<void>;

template <class... Args>
[[gnu::cold, gnu::noinline]] std::unexpected<Error> Fail(ErrorKind kind,
                                                         fmt::format_string<Args...> format,
                                                         Args&&... args) {
  return std::unexpected(Error{kind, fmt::format(format, std::forward<Args>(args)...)});
}

template <class... Args>
std::unexpected<Error> Invalid(fmt::format_string<Args...> format, Args&&... args) {
  return Fail(ErrorKind::kInvalid, format, std::forward<Args>(args)...);
}

template <class... Args>
std::unexpected<Error> Failed(fmt::format_string<Args...> format, Args&&... args) {
  return Fail(ErrorKind::kFailed, format, std::forward<Args>(args)...);
}

inline std::unexpected<Error> Damaged(std::string_view path, std::string_view how) {
  return Fail(ErrorKind::kCorrupt, "{} is damaged: {}. Restore it from a backup", path, how);
}

/// Puts `location` in front of an error's message.
template <class T>
Result<T> At(std::string_view location, Result<T> result) {
  if (!result) result.error().message = fmt::format("{}: {}", location, result.error().message);
  return result;
}

template <class T>
bool FailedWith(const Result<T>& result, ErrorKind kind) {
  return !result && result.error().kind == kind;
}

/// For TRY, whose value may be ignored.
template <class T>
T TakeValue(Result<T>&& result) {
  return *std::move(result);
}

}  // namespace tailrace

#define TAILRACE_JOIN_TOKENS(a, b) a##b
#define TAILRACE_JOIN(a, b) TAILRACE_JOIN_TOKENS(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared here
#define TAILRACE_TRY_AS(name, ...)                              \
  __extension__({                                               \
    auto name = (__VA_ARGS__);                                  \
    if (!name) return std::unexpected(std::move(name).error()); \
    ::tailrace::TakeValue(std::move(name));                     \
  })
// NOLINTEND(bugprone-macro-parentheses)

/// Yields the value of a Result, or returns its error from the enclosing function. Within an
/// aggregate's braces, GCC then leaks the members before it: take the value first.
#define TRY(...) TAILRACE_TRY_AS(TAILRACE_JOIN(tried_, __COUNTER__), __VA_ARGS__)
