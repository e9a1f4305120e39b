#include "config/cases_config.h"

#include <cstdlib>

#include "common/row/text_values.h"
#include "config/yaml_node.h"

namespace tailrace {
namespace {

using StepKind = TestStep::Kind;

Result<Micros> ParseStepTime(const Node& node) {
  const std::string text = TRY(node.Text());
  const std::optional<Micros> time = ParseTimestamp(text, {});
  if (!time) return node.Wrong("'{}' is no time. Write one as 2024-01-31T12:00:00Z", text);
  return *time;
}

Result<std::vector<TestRow>> ParseRows(const Node& node) {
  std::vector<TestRow> rows;
  for (const Node& row : node.Items()) {
    if (!row.IsMap()) return row.Wrong("write a list of rows as [{{id: 1}}, {{id: 2}}], or []");
    std::string json = TRY(row.AsJson());
    rows.push_back({row.Location(), std::move(json)});
  }
  return rows;
}

// It is given as text, or under the name with `_base64`.
Status ParseRecordPart(const Section& record, const std::string& name,
                       std::optional<std::string>& bytes) {
  if (const Node* text = record.Find(name); text != nullptr && !text->IsNull())
    bytes = TRY(text->Text());
  const Node* encoded = record.Find(name + "_base64");
  if (encoded == nullptr) return {};
  if (bytes) return encoded->Wrong("the record has a `{}` too. Remove one", name);
  bytes = ParseBase64(TRY(encoded->Text()));
  return bytes ? Status() : encoded->Wrong("this is not base64. For text, use `{}`", name);
}

Result<TestRecord> ParseRecord(const Node& node) {
  if (!node.IsMap()) return TestRecord{TRY(node.Text())};
  const Section section =
      TRY(node.AsSection({"value", "value_base64", "key", "key_base64", "headers", "timestamp"}));
  TestRecord record;
  TRY(ParseRecordPart(section, "value", record.value));
  TRY(ParseRecordPart(section, "key", record.key));
  TRY(section.Optional("headers", &Node::TextMap, record.headers));
  if (const Node* time = section.Find("timestamp")) record.time = TRY(ParseStepTime(*time));
  return record;
}

Status AddForEachTarget(StepKind kind, const Node& node, std::vector<TestStep>& steps) {
  const Node::Entries targets = TRY(node.MapEntries());
  if (targets.empty()) return node.Wrong("this names nothing. Write NAME: [ROWS]");
  for (const auto& [name, value] : targets) {
    TestStep& step = steps.emplace_back(kind, value.Location(), name);
    if (kind == StepKind::kWatermark) {
      step.time = TRY(ParseStepTime(value));
    } else if (kind == StepKind::kSendRaw) {
      for (const Node& record : value.Items()) step.records.push_back(TRY(ParseRecord(record)));
    } else {
      step.rows = TRY(ParseRows(value));
    }
  }
  return {};
}

Status ParseShow(const Node& node, TestStep& step) {
  const auto [what, name] =
      TRY(TRY(node.AsSection({"sink", "state", "timers"})).OneOf({"sink", "state", "timers"}));
  if (what != "sink") step.shown = what == "state" ? StepKind::kState : StepKind::kTimers;
  step.target = TRY(name.Text());
  return {};
}

Status AddStep(const Node& node, std::vector<TestStep>& steps) {
  if (!node.IsMap() && node.IndexAmong({"restart"})) {
    steps.push_back({StepKind::kRestart, node.Location()});
    return {};
  }
  if (!node.IsMap() && node.IndexAmong({"end_batch"})) {
    steps.push_back({StepKind::kEndBatch, node.Location()});
    return {};
  }
  // In the order of the kinds.
  const std::initializer_list<std::string_view> names = {
      "send",      "send_raw", "delete", "watermark", "expect",  "expect_in_order",
      "state",     "timers",   "clock",  "advance",   "restart", "batches",
      "end_batch", "error",    "show"};
  const auto [name, value] = TRY(TRY(node.AsSection(names)).OneOf(names));
  const auto kind = static_cast<StepKind>(std::ranges::find(names, name) - names.begin());
  if (kind <= StepKind::kTimers && (kind != StepKind::kWatermark || value.IsMap()))
    return AddForEachTarget(kind, value, steps);
  TestStep& step = steps.emplace_back(kind, value.Location());
  if (kind == StepKind::kShow) return ParseShow(value, step);
  if (kind == StepKind::kError) {
    step.target = TRY(value.Text());
  } else if (kind == StepKind::kBatches) {
    step.is_manual = TRY(value.IndexAmong({"automatic", "manual"})) == 1;
  } else if (kind == StepKind::kEndBatch) {
    TRY(value.AsSection({}));
  } else if (kind == StepKind::kRestart) {
    if (!value.IsNull()) step.target = TRY(value.Path());
  } else {
    step.time = TRY(kind == StepKind::kAdvance ? value.Duration() : ParseStepTime(value));
  }
  return {};
}

bool IsCheck(const TestStep& step) {
  return (step.kind >= StepKind::kExpect && step.kind <= StepKind::kTimers) ||
         step.kind >= StepKind::kError;
}

}  // namespace

Result<TestCases> LoadCases(const std::string& path) {
  const Node document = TRY(Node::Load(path));
  const Section root = TRY(document.AsSection({"pipeline", "env", "cases"}));
  if (const Node* env = root.Find("env")) {
    for (const auto& [name, value] : TRY(env->TextMap())) setenv(name.c_str(), value.c_str(), 1);
  }
  TestCases file{document.Resolve("pipeline.yaml")};
  TRY(root.Optional("pipeline", &Node::Path, file.pipeline));
  const Node cases = TRY(root.Require("cases"));
  for (const auto& [name, steps] : TRY(cases.MapEntries())) {
    if (!steps.IsList()) return steps.Wrong("a case is a list of steps. Start each with `- `");
    TestCase& added = file.cases.emplace_back(name);
    for (const Node& step : steps.Items()) TRY(AddStep(step, added.steps));
    if (std::ranges::none_of(added.steps, IsCheck))
      return steps.Wrong("this case checks nothing. Add `expect`, `state`, `timers` or `error`");
  }
  if (file.cases.empty()) return cases.Wrong("there are no cases. Add one, as NAME: [STEPS]");
  return file;
}

Result<std::vector<TestStep>> ParseStep(const std::string& text) {
  std::vector<TestStep> steps;
  TRY(AddStep(TRY(Node::Parse(text, "step")), steps));
  return steps;
}

}  // namespace tailrace
