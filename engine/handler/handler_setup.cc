#include "engine/handler/handler_setup.h"

#include <algorithm>
#include <ranges>

#include <fmt/ranges.h>

#include "common/base/names.h"
#include "common/base/suggest.h"
#include "common/row/text_values.h"
#include "engine/handler/abi_bytes.h"
#include "engine/handler/handler_library.h"

namespace tailrace {
namespace {

constexpr Micros kMaxTtl = kDay * 365 * 10'000;

Result<Schema> ParseColumns(TailraceBytes text) {
  if (ViewOf(text) == ToString(Schema())) return Schema();
  Type type = TRY(ParseType(ViewOf(text)));
  if (type.kind != TypeKind::kStruct) return Invalid("'{}' is not a struct", ViewOf(text));
  std::set<std::string_view> names;
  for (const Field& field : type.children) {
    if (!names.insert(field.name).second)
      return Invalid("two columns are named '{}'. Rename one", field.name);
  }
  return std::move(type.children);
}

Result<TailraceParam> ParseParam(const std::string& text, int32_t kind) {
  TailraceParam param{.text = BytesOf(text)};
  if (kind == TAILRACE_PARAM_DURATION) {
    param.integer = TRY(ParseDuration(text));
  } else if (kind == TAILRACE_PARAM_INTEGER) {
    const std::optional<int64_t> integer = ParseInteger(text);
    if (!integer) return Invalid("'{}' is not a whole number", text);
    param.integer = *integer;
  } else if (kind == TAILRACE_PARAM_REAL) {
    const std::optional<double> real = ParseReal(text);
    if (!real) return Invalid("'{}' is not a number", text);
    param.real = *real;
  } else if (kind == TAILRACE_PARAM_BOOL) {
    const std::optional<bool> truth = ParseBool(text);
    if (!truth) return Invalid("'{}' is neither true nor false", text);
    param.integer = *truth ? 1 : 0;
  }
  return param;
}

}  // namespace

Result<TimerClock> ResolveClock(TimeMode mode, int32_t clock) {
  if (mode == TimeMode::kEvent) {
    return clock == TAILRACE_PROCESSING_CLOCK ? TimerClock::kProcessing : TimerClock::kEvent;
  }
  if (clock == TAILRACE_EVENT_CLOCK) {
    return Invalid("the handler uses event-time timers. Give the operator `time: event`");
  }
  if (mode == TimeMode::kProcessing) return TimerClock::kProcessing;
  return Invalid("the handler uses timers. Give the operator `time: processing` or `time: event`");
}

Result<int32_t> HandlerSetup::Param(TailraceBytes name, int32_t kind, TailraceParam* value) {
  const std::string& asked_for = *params_asked_for_.emplace(ViewOf(name)).first;
  const auto given = spec_.params.find(asked_for);
  if (spec_.list_params.contains(asked_for))
    return Invalid("params.{}: this needs a single value, not a list", asked_for);
  if (given == spec_.params.end()) return 0;
  *value = TRY(At("params." + asked_for, ParseParam(given->second, kind)));
  return 1;
}

Result<int32_t> HandlerSetup::ParamAt(TailraceBytes name, int32_t index, int32_t kind,
                                      TailraceParam* value) {
  const std::string& asked_for = *params_asked_for_.emplace(ViewOf(name)).first;
  const auto given = spec_.list_params.find(asked_for);
  if (given == spec_.list_params.end()) return index == 0 ? Param(name, kind, value) : 0;
  if (static_cast<size_t>(index) >= given->second.size()) return 0;
  *value = TRY(At("params." + asked_for, ParseParam(given->second[index], kind)));
  return 1;
}

Result<int32_t> HandlerSetup::InputAt(int32_t index, TailraceBytes* name) const {
  if (static_cast<size_t>(index) >= spec_.inputs.size()) return 0;
  *name = BytesOf(spec_.inputs[index].name);
  return 1;
}

Result<int32_t> HandlerSetup::ColumnAt(int32_t input, int32_t index, TailraceColumn* column) {
  const auto& [name, schema, key_fields, is_broadcast] = inputs_.all.at(input);
  const auto field = static_cast<size_t>(index);
  if (field >= schema.size()) return 0;
  type_text_ = ToString(schema[field].type);
  const auto in_key = std::ranges::find(key_fields, field);
  *column = {BytesOf(schema[field].name), BytesOf(type_text_),
             in_key == key_fields.end() ? -1 : static_cast<int32_t>(in_key - key_fields.begin())};
  return 1;
}

Result<int32_t> HandlerSetup::Input(TailraceBytes name) const {
  std::vector<std::string> names;
  names.reserve(spec_.inputs.size());
  for (const InputSpec& input : spec_.inputs) names.push_back(input.name);
  if (name.size == 0) {
    if (names.size() == 1 || spec_.inputs[1].is_broadcast) return 0;
    return Invalid(
        "it reads one input, but the operator has the named inputs {}. Write `input` as a list to "
        "make them a union, or have the handler call setup.Input(NAME)",
        fmt::join(names, " and "));
  }
  const auto found = std::ranges::find(names, ViewOf(name));
  if (found != names.end()) return static_cast<int32_t>(found - names.begin());
  return Invalid("it reads an input named '{}', which the operator's `input` lacks. {}",
                 ViewOf(name), SuggestAmong(ViewOf(name), names));
}

Result<int32_t> HandlerSetup::InitialState(int32_t* input) const {
  *input = static_cast<int32_t>(spec_.inputs.size());
  return spec_.initial_state ? 1 : 0;
}

Result<int32_t> HandlerSetup::AsyncTimeout(int64_t* timeout) const {
  if (spec_.async) *timeout = spec_.async->timeout;
  return spec_.async ? 1 : 0;
}

Result<int32_t> HandlerSetup::Column(int32_t input, TailraceBytes name, TailraceBytes* type) {
  const KeyedInput& read = inputs_.all.at(input);
  const size_t field = TRY(At(read.name, FindColumn(read.schema, ViewOf(name))));
  type_text_ = ToString(read.schema[field].type);
  *type = BytesOf(type_text_);
  return static_cast<int32_t>(field);
}

Result<int32_t> HandlerSetup::KeyColumn(int32_t index, TailraceBytes* type) {
  const Schema& columns = inputs_.key.Columns();
  if (static_cast<size_t>(index) >= columns.size()) {
    return Invalid("the handler reads column {} of the key, counted from 0, but `key` has {}",
                   index, columns.size());
  }
  type_text_ = ToString(columns[index].type);
  *type = BytesOf(type_text_);
  return index;
}

Result<int32_t> HandlerSetup::RequireClock(int32_t clock) const {
  TRY(ResolveClock(spec_.time, clock));
  return 0;
}

Result<int32_t> HandlerSetup::DeclareState(int32_t kind, TailraceBytes name, TailraceBytes key_type,
                                           TailraceBytes value_type, int64_t ttl) {
  const bool is_broadcast = kind == TAILRACE_BROADCAST_MAP;
  if (is_broadcast) kind = TAILRACE_MAP;
  VariableDeclaration variable{.name = std::string(ViewOf(name)),
                               .kind = static_cast<VariableKind>(kind),
                               .ttl = is_broadcast ? 0 : std::min(ttl, kMaxTtl),
                               .is_broadcast = is_broadcast};
  if (is_broadcast && !spec_.inputs.back().is_broadcast) {
    return Invalid(
        "nothing would fill the broadcast map '{}'. Give the operator named inputs, one of them "
        "with "
        "`broadcast: true`",
        variable.name);
  }
  TRY(CheckName(variable.name));
  if (spec_.IsKeyless()) return Invalid("it keeps state for each key. Give the operator a `key`");
  if (std::ranges::contains(declared_.variables, variable.name, &VariableDeclaration::name)) {
    return Invalid("the state variable '{}' is declared twice. Rename one", variable.name);
  }
  if (ttl < 0) return Invalid("the TTL of '{}' is negative. Use zero for none", variable.name);
  variable.value = TRY(ParseColumns(value_type));
  if (variable.value.empty())
    return Invalid("the state variable '{}' has no columns. Give it one", variable.name);
  if (kind == TAILRACE_MAP) {
    variable.map_key = TRY(ParseColumns(key_type));
    TRY(At("the map '" + variable.name + "'", KeyCodec::For(variable.map_key)));
  }
  declared_.variables.push_back(std::move(variable));
  return static_cast<int32_t>(declared_.variables.size() - 1);
}

Result<int32_t> HandlerSetup::DeclareOutput(TailraceBytes name, TailraceBytes type) {
  const Schema own = TRY(ParseColumns(type));
  OutputDeclaration output{std::string(ViewOf(name))};
  for (const auto& [index, column] : std::views::enumerate(inputs_.key.Columns())) {
    const Result<size_t> twin = FindColumn(own, column.name);
    if (!twin) {
      output.schema.push_back(column);
      output.key_columns.push_back(index);
    } else if (own[*twin].type != column.type || spec_.library == kBuiltinLibrary) {
      // This column is no copy of the key, so it would hide the key.
      return Invalid(
          "an output would have the column '{}' twice, since the key's columns come first. Rename "
          "it in the handler or in the input",
          column.name);
    }
  }
  output.schema.insert(output.schema.end(), own.begin(), own.end());
  return AddOutput(std::move(output));
}

Result<int32_t> HandlerSetup::DeclareOutputLike(TailraceBytes name, int32_t input) {
  return AddOutput(
      {std::string(ViewOf(name)), inputs_.all.at(input).schema, {}, std::nullopt, input});
}

Result<int32_t> HandlerSetup::AddOutput(OutputDeclaration output) {
  if (!output.name.empty()) TRY(CheckName(output.name));
  if (output.schema.empty()) return Invalid("an output has no columns. Give it one");
  if (output.name == "failed" ||
      std::ranges::contains(declared_.outputs, output.name, &OutputDeclaration::name)) {
    return Invalid("the output name '{}' is taken. Give each output its own", output.name);
  }
  declared_.outputs.push_back(std::move(output));
  return static_cast<int32_t>(declared_.outputs.size() - 1);
}

Status HandlerSetup::FindTimeFields(const std::string& column) {
  bool found = false;
  for (OutputDeclaration& output : declared_.outputs) {
    const Result<size_t> field = FindColumn(output.schema, column);
    if (!field || output.schema[*field].type.kind != TypeKind::kTimestamp) continue;
    output.time_field = *field;
    found = true;
  }
  if (found) return {};
  return Invalid("no output has a timestamp column '{}'. Name one in `event_time.column`", column);
}

Status HandlerSetup::CheckIsRead(const std::string& param) const {
  if (params_asked_for_.contains(param)) return {};
  return Invalid("the handler never reads the param '{}', so remove or correct it. {}", param,
                 SuggestAmong(param, {params_asked_for_.begin(), params_asked_for_.end()}));
}

Result<Declarations> HandlerSetup::Finish() {
  for (const auto& param : spec_.params) TRY(CheckIsRead(param.first));
  for (const auto& param : spec_.list_params) TRY(CheckIsRead(param.first));
  if (spec_.event_time) TRY(FindTimeFields(spec_.event_time->column));
  return std::move(declared_);
}

}  // namespace tailrace
