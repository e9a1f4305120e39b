#pragma once

#include <algorithm>
#include <format>

#include "handlers/sql/scope.h"

namespace tailrace::builtin {

/// Zero if it is absent. The upper bound keeps sums of times from overflowing.
inline Duration LengthParam(const Setup& setup, std::string_view name) {
  const std::optional<Duration> length = setup.OptionalParam<Duration>(name);
  if (length && (length->count() <= 0 || *length > std::chrono::years(1000)))
    throw HandlerError(std::format("params.{}: give more than 0, and at most 1000 years", name));
  return length.value_or(Duration::zero());
}

/// The index of its value among `choices`, the first of which is the default.
inline size_t ChoiceParam(const Setup& setup, std::string_view name,
                          std::initializer_list<std::string> choices) {
  const auto* found = std::ranges::find(choices, setup.Param(name, *choices.begin()));
  if (found != choices.end()) return found - choices.begin();
  std::string all;
  for (const std::string& choice : choices) all += (all.empty() ? "" : ", ") + choice;
  throw HandlerError(std::format("params.{}: choose from: {}", name, all));
}

/// Has `read` take a param's text, and puts the param's name before a mistake. A list counts as one
/// text, since YAML cuts it at commas within brackets too. Without a `fallback`, it is required.
template <class Read>
auto ReadParam(const Setup& setup, std::string_view name, std::string_view fallback, Read read) {
  std::string text;
  for (const std::string& item : setup.ParamList<std::string>(name))
    text += (text.empty() ? "" : "\n, ") + item;
  if (text.empty() && fallback.empty())
    throw HandlerError(std::format("the param '{}' is missing. Add it under `params`", name));
  try {
    return read(text.empty() ? std::string(fallback) : text);
  } catch (const HandlerError& error) {
    throw HandlerError(std::format("params.{}: {}", name, error.what()));
  }
}

inline sql::Expression ConditionParam(const Setup& setup, std::string_view name,
                                      std::string_view fallback, sql::Scope& scope) {
  // This refuses a list.
  std::ignore = setup.OptionalParam<std::string>(name);
  return ReadParam(setup, name, fallback,
                   [&](std::string text) { return scope.BindCondition(std::move(text)); });
}

/// On the rows of the only input.
inline sql::Expression ConditionParam(const Setup& setup, std::string_view name,
                                      std::string_view fallback) {
  sql::Scope scope(setup);
  return ConditionParam(setup, name, fallback, scope);
}

/// The param `columns`, which is `*` by default.
inline sql::Expressions ColumnsParam(const Setup& setup, sql::Scope& scope) {
  return ReadParam(setup, "columns", "*", [&](std::string text) {
    return scope.BindSelectList(sql::ParseSelectList(std::move(text)));
  });
}

/// The names of the operator's two inputs.
inline std::vector<std::string> TwoInputs(const Setup& setup) {
  std::vector<std::string> names = setup.InputNames();
  if (names.size() == 2) return names;
  throw HandlerError(
      "it needs two named inputs, as in `input: {orders: {key: sku}, products: {key: sku}}`");
}

/// The first time after `time` that is a multiple of `step` since 1970.
inline Timestamp NextMultiple(Timestamp time, Duration step) {
  const Duration rest = time.time_since_epoch() % step;
  return time - rest + (rest.count() < 0 ? Duration() : step);
}

/// A row has none only under `event_time.nulls: keep`.
inline Timestamp RequireEventTime(const Row& row) {
  if (row.EventTime() == Timestamp::min())
    throw HandlerError("the row has no event time. Filter such rows out before this operator");
  return row.EventTime();
}

/// The time that a row counts at: its own if the operator has `time: event`, and else the clock's.
class RowTime {
 public:
  explicit RowTime(const Setup& setup) : is_event_(setup.HasClock(Clock::kEvent)) {
    setup.RequireClock(Clock::kProcessing);
  }

  Timestamp operator()(const Row& row, const Context& ctx) const {
    return is_event_ ? RequireEventTime(row) : ctx.Now();
  }
  bool IsEvent() const { return is_event_; }

 private:
  bool is_event_;
};

}  // namespace tailrace::builtin
