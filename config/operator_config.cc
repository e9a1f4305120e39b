#include <algorithm>
#include <filesystem>

#include <fmt/ranges.h>

#include "config/parts.h"
#include "engine/handler/handler_library.h"

namespace tailrace {
namespace {

// A bare name may also be a library that ships with the daemon, or one of the system's.
Result<std::string> ParseLibrary(const Node& node) {
  std::string name = TRY(node.Text());
  std::error_code ignored;
  if (name.empty() || name.contains('/') || std::filesystem::exists(node.Resolve(name), ignored)) {
    return node.Path();
  }
  return name;
}

Result<CodeSpec> ParseCode(const Section& section) {
  const auto [kind, value] = TRY(section.OneOf({"library", "python"}));
  const bool is_python = kind == "python";
  std::string library = TRY(is_python ? value.Path() : ParseLibrary(value));
  std::string name = TRY(TRY(section.Require("name")).Text());
  return CodeSpec{std::move(library), is_python, std::move(name)};
}

Status ParseFunctions(const Node& node, OperatorSpec& spec) {
  if (spec.library != kBuiltinLibrary || (spec.handler != "window" && spec.handler != "aggregate"))
    return node.Wrong("only the ready handlers `window` and `aggregate` take these. Remove this");
  for (const auto& [name, code] : TRY(node.MapEntries()))
    spec.functions[name] = TRY(ParseCode(TRY(code.AsSection({"library", "python", "name"}))));
  return {};
}

Status ParseHandler(const Node& node, OperatorSpec& spec) {
  const Section section = TRY(node.AsSection({"library", "python", "builtin", "name"}));
  const auto [kind, value] = TRY(section.OneOf({"library", "python", "builtin"}));
  if (kind == "builtin") {
    if (const Node* name = section.Find("name"))
      return name->Wrong("`builtin` names the handler already. Remove this");
    const std::initializer_list<std::string_view> names = {
        "dedupe", "window", "timeout", "enrich", "select", "filter", "join", "aggregate", "top"};
    spec.library = kBuiltinLibrary;
    spec.handler = std::data(names)[TRY(value.IndexAmong(names))];
    return {};
  }
  const CodeSpec code = TRY(ParseCode(section));
  std::tie(spec.library, spec.is_python, spec.handler) =
      std::tie(code.library, code.is_python, code.name);
  return {};
}

Status ParseParams(const Node& node, OperatorSpec& spec) {
  for (const auto& [name, value] : TRY(node.MapEntries())) {
    if (value.IsList()) {
      spec.list_params[name] = TRY(value.Texts());
    } else {
      spec.params[name] = TRY(value.Text());
    }
  }
  return {};
}

Result<InputSpec> ParseNamedInput(const std::string& name, const Node& node, const Section& op) {
  const Section section = TRY(node.AsSection({"from", "key", "load_first", "broadcast"}));
  InputSpec input{name, {name}};
  if (section.Find("from") != nullptr) input.streams = TRY(RequireNames(section, "from"));
  TRY(section.Optional("load_first", &Node::Bool, input.load_first));
  TRY(section.Optional("broadcast", &Node::Bool, input.is_broadcast));
  const Node* key = section.Find("key");
  if (input.is_broadcast && key != nullptr)
    return key->Wrong("a broadcast input is for all keys. Remove this");
  const bool shares_key = key == nullptr && op.Find("key") != nullptr;
  if (!input.is_broadcast) input.key = TRY(RequireNames(shares_key ? op : section, "key"));
  return input;
}

Result<std::vector<InputSpec>> ParseInputs(const Section& op, bool may_lack_key) {
  const Node node = TRY(op.Require("input"));
  std::vector<InputSpec> inputs;
  if (node.IsMap()) {
    for (const auto& [name, input] : TRY(node.MapEntries()))
      inputs.push_back(TRY(ParseNamedInput(name, input, op)));
    if (inputs.empty()) return node.Wrong("this is empty. Name an input");
    std::ranges::stable_sort(inputs, {}, &InputSpec::is_broadcast);
    if (inputs[0].is_broadcast)
      return node.Wrong("all of these are broadcast. Add one with a `key`");
    return inputs;
  }
  InputSpec& only = inputs.emplace_back();
  only.streams = TRY(RequireNames(op, "input"));
  only.name = fmt::format("{}", fmt::join(only.streams, " and "));
  // Timers and initial state belong to keys.
  const Node* time = op.Find("time");
  if (op.Find("key") != nullptr || op.Find("initial_state") != nullptr ||
      (time != nullptr && !time->IndexAmong({"none"}) && !may_lack_key)) {
    only.key = TRY(RequireNames(op, "key"));
  }
  return inputs;
}

Status ParseRetry(const Node& node, RetrySpec& retry) {
  constexpr int64_t kMostAttempts = 1'000'000;
  const Section section = TRY(node.AsSection({"attempts", "delay", "max_delay"}));
  retry.attempts = TRY(TRY(section.Require("attempts")).Integer(1, kMostAttempts));
  TRY(section.Optional("delay", &Node::Duration, retry.delay));
  retry.max_delay = std::max(retry.max_delay, retry.delay);
  return section.Optional("max_delay", &Node::Duration, retry.max_delay);
}

Status ParseAsync(const Node& node, OperatorSpec& spec) {
  constexpr int64_t kMostCalls = 4096;
  const Section section = TRY(node.AsSection({"concurrency", "timeout"}));
  if (!spec.IsKeyless()) {
    return node.Wrong(
        "only an operator without a key can be async. Make the calls in an operator of their own, "
        "before or after this one");
  }
  AsyncSpec& async = spec.async.emplace();
  async.concurrency = TRY(TRY(section.Require("concurrency")).Integer(1, kMostCalls));
  TRY(section.Optional("timeout", &Node::Duration, async.timeout));
  return async.timeout > 0 && async.timeout <= kDay
             ? Status()
             : node.Wrong("`timeout` must be from 1us to 1d");
}

}  // namespace

Status AddOperator(const std::string& name, const Node& node, PipelineConfig& config) {
  const Section section = TRY(node.AsSection(
      {"input", "key", "time", "handler", "params", "null_keys", "event_time", "watermark",
       "initial_state", "call_timeout", "functions", "retry", "async"}));
  if (std::ranges::contains(config.spec.sources, name, &SourceSpec::name)) {
    return node.Wrong("a source has this name too. Rename one");
  }
  OperatorSpec spec{name, node.Location()};
  TRY(ParseHandler(TRY(section.Require("handler")), spec));
  const bool sums_up =
      spec.library == kBuiltinLibrary &&
      (spec.handler == "window" || spec.handler == "aggregate" || spec.handler == "top");
  spec.inputs = TRY(ParseInputs(section, sums_up));
  spec.has_one_key = sums_up && spec.inputs[0].key.empty();
  TRY(section.Choice("time", {"none", "processing", "event"}, spec.time));
  TRY(section.Choice("null_keys", {"reject", "keep"}, spec.keep_null_keys));
  TRY(section.Optional("watermark", &Node::Bool, spec.tracks_watermark));
  TRY(section.Optional("call_timeout", &Node::Duration, spec.call_timeout));
  if (const Node* retry = section.Find("retry")) TRY(ParseRetry(*retry, spec.retry));
  if (const Node* async = section.Find("async")) TRY(ParseAsync(*async, spec));
  if (const Node* params = section.Find("params")) TRY(ParseParams(*params, spec));
  if (const Node* functions = section.Find("functions")) TRY(ParseFunctions(*functions, spec));

  if (const Node* event_time = section.Find("event_time")) {
    const Section time = TRY(event_time->AsSection({"column", "delay", "nulls"}));
    OutputTimeSpec output{TRY(TRY(time.Require("column")).Text())};
    TRY(time.Optional("delay", &Node::Duration, output.delay));
    TRY(time.Choice("nulls", {"reject", "keep"}, output.keep_nulls));
    if (sums_up && output.column == "window_time") {
      // That time is a microsecond before the timer that emits it.
      spec.params["window_time"] = "true";
      output.delay = std::max<Micros>(output.delay, 1);
    }
    spec.event_time = output;
  }
  if (const Node* initial_state = section.Find("initial_state"))
    TRY(AddInitialState(*initial_state, spec, config));
  config.spec.operators.push_back(std::move(spec));
  return {};
}

}  // namespace tailrace
