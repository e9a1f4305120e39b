#include <ranges>

#include <fcntl.h>
#include <unistd.h>

#include "common/base/descriptor.h"
#include "common/base/log.h"
#include "common/base/redaction.h"
#include "daemon/commands/commands.h"
#include "daemon/testing/case_runner.h"
#include "daemon/testing/remote_handlers.h"
#include "engine/handler/handler_library.h"

namespace tailrace {
namespace {

void PrintLines(FILE* to, std::string_view prefix, const std::string& text) {
  for (const auto line : std::views::split(text, '\n'))
    fmt::println(to, "{}{}", prefix, std::string_view(line));
}

Status RunCase(const TestCase& test, const PipelineConfig& config) {
  CaseRunner runner(config, LoadHandler);
  for (auto step = test.steps.begin(); step != test.steps.end(); ++step) {
    const Result<std::vector<std::string>> shown = runner.Take(*step);
    for (const std::string& row : shown.value_or(std::vector<std::string>()))
      fmt::println("      {}", row);
    if (shown) continue;
    const auto next = step + 1;
    if (next == test.steps.end() || next->kind != TestStep::Kind::kError)
      return std::unexpected(shown.error());
    // Strip the location first. It contains the case's name, which could match the expected text.
    std::string_view message = shown.error().message;
    if (message.starts_with(step->location)) message.remove_prefix(step->location.size() + 2);
    if (!message.contains(next->target))
      return Failed("{}: the error is another: {}", next->location, message);
    step = next;
  }
  return {};
}

Status Answer(const std::string& request, CaseRunner& runner, FILE* replies) {
  for (const TestStep& step : TRY(ParseStep(request))) {
    for (const std::string& row : TRY(runner.Take(step))) PrintLines(replies, "row ", row);
  }
  return {};
}

std::optional<std::string> ReadRequest(FILE* requests) {
  std::string request;
  for (int byte = 0; (byte = std::fgetc(requests)) != EOF; request += static_cast<char>(byte)) {
    if (byte == '\0') return request;
  }
  return std::nullopt;
}

}  // namespace

Status TestCommand(const TestOptions& options) {
  log::SetLevel(log::Level::kWarning);
  size_t ran = 0;
  size_t failed = 0;
  bool is_wrong = false;
  for (const std::string& path : options.case_files) {
    const TestCases file = TRY(LoadCases(path));
    const PipelineConfig config =
        TRY(LoadPipeline(options.pipeline.empty() ? file.pipeline : options.pipeline));
    for (const TestCase& test : file.cases) {
      if (!test.name.contains(options.only)) continue;
      const Status outcome = RunCase(test, config);
      fmt::println("{}  {}", outcome ? "ok  " : "FAIL", test.name);
      if (!outcome) PrintLines(stdout, "      ", Redact(outcome.error().message));
      std::ignore = std::fflush(stdout);
      ++ran;
      failed += outcome ? 0 : 1;
      is_wrong |= FailedWith(outcome, ErrorKind::kInvalid);
    }
  }
  if (ran == 0) return Invalid("no case has '{}' in its name. Correct --only", options.only);
  if (failed > 0) {
    return Fail(is_wrong ? ErrorKind::kInvalid : ErrorKind::kFailed, "{} of {} cases failed",
                failed, ran);
  }
  fmt::println("{} passed", ran);
  return {};
}

Status DriveCommand(const std::string& pipeline_file, std::optional<int> handlers_socket) {
  log::SetLevel(log::Level::kWarning);
  // What a handler prints must not pass for a reply, and it must not wait for a request's bytes.
  FILE* requests = fdopen(dup(STDIN_FILENO), "r");
  dup2(Descriptor(open("/dev/null", O_RDONLY)).Number(), STDIN_FILENO);
  FILE* replies = fdopen(dup(STDOUT_FILENO), "w");
  dup2(STDERR_FILENO, STDOUT_FILENO);
  const auto reply = [replies](const Status& outcome) {
    if (!outcome) PrintLines(replies, "error ", Redact(outcome.error().message));
    fmt::println(replies, "end");
    std::ignore = std::fflush(replies);
  };
  Result<PipelineConfig> config = LoadPipeline(pipeline_file);
  reply(config.transform([](const PipelineConfig&) {}));
  if (!config) return {};
  RemoteHandlers remote(handlers_socket.value_or(-1), [replies] {
    fmt::println(replies, "call");
    std::ignore = std::fflush(replies);
  });
  CaseRunner runner(*std::move(config), [&](const OperatorSpec& op) {
    return handlers_socket ? remote.Load(op) : LoadHandler(op);
  });
  while (const std::optional<std::string> request = ReadRequest(requests))
    reply(Answer(*request, runner, replies));
  return {};
}

}  // namespace tailrace
