#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <fmt/format.h>

/// The log goes to standard error, with secrets replaced. Any thread may write to it.
namespace tailrace::log {

enum class Level : uint8_t { kDebug, kInfo, kWarning, kError };

void SetLevel(Level level);
void Write(Level level, std::string_view message);

/// From now on `value` is shown as `stand_in`. Values of under four characters are left alone:
/// replacing them would garble unrelated text, and so give them away.
void HideSecret(std::string value, std::string stand_in);
std::string WithoutSecrets(std::string_view text);

template <class... Args>
void Debug(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kDebug, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void Info(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kInfo, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void Warn(fmt::format_string<Args...> format, Args&&... args) {
  Write(Level::kWarning, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tailrace::log
