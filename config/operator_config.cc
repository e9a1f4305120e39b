#include <algorithm>
#include <filesystem>

#include <fmt/ranges.h>

#include "config/parts.h"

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

Result<InputSpec> ParseNamedInput(const std::string& name, const Node& node, const Section& op) {
  const Section section = TRY(node.AsSection({"from", "key", "load_first"}));
  InputSpec input{name, {name}};
  if (section.Find("from") != nullptr) input.streams = TRY(RequireNames(section, "from"));
  const bool shares_key = section.Find("key") == nullptr && op.Find("key") != nullptr;
  input.key = TRY(RequireNames(shares_key ? op : section, "key"));
  TRY(section.Optional("load_first", &Node::Bool, input.load_first));
  return input;
}

Result<std::vector<InputSpec>> ParseInputs(const Section& op) {
  const Node node = TRY(op.Require("input"));
  std::vector<InputSpec> inputs;
  if (node.IsMap()) {
    for (const auto& [name, input] : TRY(node.MapEntries()))
      inputs.push_back(TRY(ParseNamedInput(name, input, op)));
    if (inputs.empty()) return node.Wrong("this is empty. Name an input");
    return inputs;
  }
  InputSpec& only = inputs.emplace_back();
  only.streams = TRY(RequireNames(op, "input"));
  only.name = fmt::format("{}", fmt::join(only.streams, " and "));
  only.key = TRY(RequireNames(op, "key"));
  return inputs;
}

}  // namespace

Status AddOperator(const std::string& name, const Node& node, PipelineConfig& config) {
  const Section section =
      TRY(node.AsSection({"input", "key", "time", "handler", "params", "null_keys", "event_time",
                          "initial_state", "call_timeout"}));
  if (std::ranges::contains(config.spec.sources, name, &SourceSpec::name)) {
    return node.Wrong("a source has this name too. Rename one");
  }
  OperatorSpec spec{name, node.Place()};
  spec.inputs = TRY(ParseInputs(section));
  TRY(section.Choice("time", {"none", "processing", "event"}, spec.time));
  TRY(section.Choice("null_keys", {"reject", "keep"}, spec.keep_null_keys));
  TRY(section.Optional("call_timeout", &Node::Duration, spec.call_timeout));
  TRY(section.Optional("params", &Node::TextMap, spec.params));

  const Section handler = TRY(TRY(section.Require("handler")).AsSection({"library", "name"}));
  spec.library = TRY(ParseLibrary(TRY(handler.Require("library"))));
  spec.handler = TRY(TRY(handler.Require("name")).Text());

  if (const Node* event_time = section.Find("event_time")) {
    const Section time = TRY(event_time->AsSection({"column", "delay"}));
    OutputTimeSpec output{TRY(TRY(time.Require("column")).Text())};
    TRY(time.Optional("delay", &Node::Duration, output.delay));
    spec.event_time = output;
  }
  if (const Node* initial_state = section.Find("initial_state"))
    TRY(AddInitialState(*initial_state, spec, config));
  config.spec.operators.push_back(std::move(spec));
  return {};
}

}  // namespace tailrace
