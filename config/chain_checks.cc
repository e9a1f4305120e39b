// Finds ready handlers that are chained in a way that gives wrong results.

#include <algorithm>
#include <ranges>

#include "common/base/log.h"
#include "config/parts.h"
#include "engine/handler/handler_library.h"

namespace tailrace {
namespace {

bool IsOneOf(const OperatorSpec& op, std::initializer_list<std::string_view> builtins) {
  return op.library == kBuiltinLibrary && std::ranges::contains(builtins, op.handler);
}

std::string ParamOf(const OperatorSpec& op, const std::string& name) {
  const auto given = op.params.find(name);
  return given == op.params.end() ? "" : given->second;
}

bool Reads(const OperatorSpec& op, const std::set<std::string>& streams) {
  return std::ranges::any_of(op.inputs, [&](const InputSpec& input) {
    return std::ranges::find_first_of(input.streams, streams) != input.streams.end();
  });
}

// The operator's output, and those that only pass its rows on.
std::set<std::string> StreamsFrom(const OperatorSpec& first, const PipelineSpec& spec) {
  std::set<std::string> streams = {first.name};
  for (size_t known = 0; std::exchange(known, streams.size()) != streams.size();) {
    for (const OperatorSpec& op : spec.operators) {
      if (IsOneOf(op, {"select", "filter"}) && Reads(op, streams) &&
          !ParamOf(op, "where").contains("is_final"))
        streams.insert(op.name);
    }
  }
  return streams;
}

// One that takes each of those rows as a new one. Null if there is none.
const OperatorSpec* CountingReaderOf(const OperatorSpec& first, const PipelineSpec& spec) {
  const std::set<std::string> streams = StreamsFrom(first, spec);
  const auto found = std::ranges::find_if(spec.operators, [&](const OperatorSpec& op) {
    return IsOneOf(op, {"window", "aggregate", "top", "join"}) && Reads(op, streams);
  });
  return found == spec.operators.end() ? nullptr : &*found;
}

void WarnOfWindowTime(const OperatorSpec& op, const PipelineSpec& spec) {
  if (!IsOneOf(op, {"window", "top"}) || !op.event_time) return;
  const bool feeds_windows = std::ranges::any_of(spec.operators, [&](const OperatorSpec& other) {
    return IsOneOf(other, {"window", "top"}) && Reads(other, {op.name});
  });
  if (op.event_time->column == "window_end" && feeds_windows) {
    log::Warn(
        "{}: `window_end` lies outside its window, so a later window may count it in the next "
        "one. Use `window_time`",
        op.location);
  } else if (op.event_time->column == "window_start" && op.event_time->delay == 0) {
    log::Warn(
        "{}: `window_start` is long past when its window ends, so the run will fail. Use "
        "`window_time`",
        op.location);
  }
}

void WarnOfUpdates(const OperatorSpec& op, const PipelineSpec& spec) {
  const bool is_early = IsOneOf(op, {"window"}) && op.params.contains("every");
  if (!is_early && !IsOneOf(op, {"aggregate"}) &&
      (!IsOneOf(op, {"top"}) || op.params.contains("size")))
    return;
  if (const OperatorSpec* reader = CountingReaderOf(op, spec)) {
    log::Warn("{}: its rows replace earlier ones, but the operator {} takes each as a new row. {}",
              op.location, reader->name,
              is_early ? "Put a `filter` with `where: is_final` between them"
                       : "To have each result once, use windows");
  }
}

Status CheckWithdrawals(const OperatorSpec& op, const PipelineConfig& config) {
  const std::string type = ParamOf(op, "type");
  if (!IsOneOf(op, {"join"}) || op.params.contains("within") || (type != "left" && type != "full"))
    return {};
  constexpr const char* kCause =
      "without `within`, an outer join withdraws a row by a tombstone when its partner comes";
  if (const OperatorSpec* reader = CountingReaderOf(op, config.spec)) {
    return Invalid(
        "{}: {}, and the operator {} cannot take a row back. Add `within`, or use `enrich`",
        op.location, kCause, reader->name);
  }
  const std::set<std::string> streams = StreamsFrom(op, config.spec);
  for (const auto& [sink, options] : std::views::zip(config.spec.sinks, config.sinks)) {
    const auto* topic = std::get_if<KafkaSinkOptions>(&options.connector);
    if (sink.has_index || (topic != nullptr && !topic->key.empty()) ||
        std::ranges::find_first_of(sink.inputs, streams) == sink.inputs.end())
      continue;
    log::Warn(
        "{}: {}, and the sink {} writes that as a second copy. Add `within`, or write to a table "
        "with "
        "a `primary_key`",
        op.location, kCause, sink.name);
  }
  return {};
}

}  // namespace

Status CheckChains(const PipelineConfig& config) {
  for (const OperatorSpec& op : config.spec.operators) {
    WarnOfWindowTime(op, config.spec);
    WarnOfUpdates(op, config.spec);
    TRY(CheckWithdrawals(op, config));
  }
  return {};
}

}  // namespace tailrace
