#include "common/base/log.h"

#include <array>
#include <mutex>
#include <ranges>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include "common/base/json.h"
#include "common/base/recent_problems.h"
#include "common/base/redaction.h"

namespace tailrace::log {
namespace {

constexpr std::string_view kClearLine = "\r\x1b[K";

struct Output {
  std::mutex mutex;
  Format format = Format::kText;
  std::string footer;
};

Output& TheOutput() {
  static Output output;
  return output;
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

std::string InFormat(Format format, Level level, std::string message) {
  if (format == Format::kText) return message;
  if (format == Format::kJson)
    return Json(message).dump(-1, ' ', false, Json::error_handler_t::replace);
  const int priority = std::array{7, 6, 4, 3}.at(static_cast<size_t>(level));
  std::string lines;
  for (const auto line : std::views::split(message, '\n'))
    lines += fmt::format("{}<{}>{}", lines.empty() ? "" : "\n", priority, std::string_view(line));
  return lines;
}

void Draw(std::string_view footer) { fmt::print(stderr, "{}{}", kClearLine, footer); }

void Print(Level level, std::string_view message) {
  if (!TheLogger().should_log(ToSpdlog(level))) return;
  Output& output = TheOutput();
  const std::string line = InFormat(output.format, level, Redact(message));
  const std::scoped_lock lock(output.mutex);
  if (!output.footer.empty()) Draw("");
  TheLogger().log(ToSpdlog(level), line);
  if (!output.footer.empty()) Draw(output.footer);
}

}  // namespace

void SetLevel(Level level) { TheLogger().set_level(ToSpdlog(level)); }

void SetFormat(Format format) {
  TheOutput().format = format;
  if (format == Format::kJournal) TheLogger().set_pattern("%v");
  if (format == Format::kJson) {
    TheLogger().set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})",
                            spdlog::pattern_time_type::utc);
  }
}

Format GetFormat() { return TheOutput().format; }

void Write(Level level, std::string_view message) {
  if (level >= Level::kWarning) RecordProblem(level, message);
  Print(level, message);
}

void WarnOfRetry(std::string_view subject, std::string_view message) {
  RecordRetry(subject, message);
  Print(Level::kWarning, message);
}

void SetFooter(std::string line) {
  Output& output = TheOutput();
  const std::scoped_lock lock(output.mutex);
  if (line != output.footer) Draw(line);
  output.footer = std::move(line);
}

void PrintAboveFooter(std::string_view line) {
  Output& output = TheOutput();
  const std::scoped_lock lock(output.mutex);
  if (!output.footer.empty()) Draw("");
  fmt::println("{}", line);
  std::ignore = std::fflush(stdout);
  if (!output.footer.empty()) Draw(output.footer);
}

}  // namespace tailrace::log
