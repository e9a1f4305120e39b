#include "common/log.h"

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

namespace tailrace::log {
namespace {

constexpr size_t kShortestSecret = 4;

struct Secrets {
  std::mutex mutex;
  // In falling order, so that a secret is tried before another that it starts with.
  std::map<std::string, std::string, std::greater<>> stand_ins;
};

Secrets& TheSecrets() {
  static Secrets secrets;
  return secrets;
}

spdlog::logger& TheLogger() {
  static spdlog::logger logger = [] {
    spdlog::logger made("tailrace", std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
    made.set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %^%l%$ %v", spdlog::pattern_time_type::utc);
    return made;
  }();
  return logger;
}

spdlog::level::level_enum ToSpdlog(Level level) {
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
}

}  // namespace

void SetLevel(Level level) { TheLogger().set_level(ToSpdlog(level)); }

void Write(Level level, std::string_view message) {
  if (TheLogger().should_log(ToSpdlog(level)))
    TheLogger().log(ToSpdlog(level), WithoutSecrets(message));
}

void HideSecret(std::string value, std::string stand_in) {
  if (value.size() < kShortestSecret) return;
  const std::scoped_lock lock(TheSecrets().mutex);
  TheSecrets().stand_ins.emplace(std::move(value), std::move(stand_in));
}

std::string WithoutSecrets(std::string_view text) {
  const std::scoped_lock lock(TheSecrets().mutex);
  const auto& stand_ins = TheSecrets().stand_ins;
  std::string shown;
  while (!text.empty()) {
    const auto secret = std::ranges::find_if(
        stand_ins, [&](const auto& entry) { return text.starts_with(entry.first); });
    const bool found = secret != stand_ins.end();
    shown += found ? std::string_view(secret->second) : text.substr(0, 1);
    text.remove_prefix(found ? secret->first.size() : 1);
  }
  return shown;
}

}  // namespace tailrace::log
