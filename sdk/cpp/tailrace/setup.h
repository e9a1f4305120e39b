#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "context.h"
#include "link.h"
#include "row.h"
#include "state.h"

namespace tailrace {

/// What a handler's constructor declares and looks up. It must do the same on every worker.
/// A mistake throws HandlerError, and the pipeline does not start.
class Setup {
 public:
  explicit Setup(detail::Link& link) : link_(link) {}

  /// T is std::string, bool, an integer, double or Duration. A param that is never read is an
  /// error.
  template <class T>
  T Param(std::string_view name) const {
    if (std::optional<T> value = OptionalParam<T>(name)) return *std::move(value);
    throw HandlerError("the param '" + std::string(name) + "' is missing. Add it under `params`");
  }

  template <class T>
  T Param(std::string_view name, T fallback) const {
    return OptionalParam<T>(name).value_or(std::move(fallback));
  }

  template <class T>
  std::optional<T> OptionalParam(std::string_view name) const {
    TailraceParam value{};
    if (link_.Call(&TailraceHost::param, detail::ToAbi(name), ParamKind<T>(), &value) == 0) {
      return std::nullopt;
    }
    return ParamAs<T>(name, value);
  }

  /// Empty if it is absent. A single value counts as a list of one.
  template <class T>
  std::vector<T> ParamList(std::string_view name) const {
    std::vector<T> values;
    TailraceParam value{};
    while (link_.Call(&TailraceHost::param_at, detail::ToAbi(name),
                      static_cast<int32_t>(values.size()), ParamKind<T>(), &value) > 0) {
      values.push_back(ParamAs<T>(name, value));
    }
    return values;
  }

  /// How long a call may take. Empty unless the operator is `async`.
  std::optional<Duration> AsyncTimeout() const {
    int64_t timeout = 0;
    if (link_.Call(&TailraceHost::async_timeout, &timeout) == 0) return std::nullopt;
    return Duration(timeout);
  }

  std::vector<std::string> InputNames() const {
    std::vector<std::string> names;
    TailraceBytes name{};
    while (link_.Call(&TailraceHost::input_at, static_cast<int32_t>(names.size()), &name) > 0)
      names.emplace_back(detail::FromAbi(name));
    return names;
  }

  /// An input by its name in the operator's `input`. Without a name, the only one that is not
  /// broadcast.
  tailrace::Input Input(std::string_view name = {}) const {
    return tailrace::Input(link_.Call(&TailraceHost::input, detail::ToAbi(name)));
  }
  /// The rows that OnInitialState gets. Empty if the operator has no `initial_state`.
  std::optional<tailrace::Input> InitialState() const {
    int32_t index = 0;
    if (link_.Call(&TailraceHost::initial_state, &index) == 0) return std::nullopt;
    return tailrace::Input(index);
  }

  /// int64_t also reads int32; double reads float and integers; Decimal reads any decimal or
  /// integer.
  template <class T>
  tailrace::Column<T> Column(tailrace::Input input, std::string_view name) const {
    TailraceBytes type{};
    const int32_t field =
        link_.Call(&TailraceHost::column, input.index_, detail::ToAbi(name), &type);
    return {input, static_cast<size_t>(field), "the column '" + std::string(name) + "'",
            detail::FromAbi(type)};
  }
  /// A column of the only input.
  template <class T>
  tailrace::Column<T> Column(std::string_view name) const {
    return Column<T>(Input(), name);
  }

  /// All columns of an input, in order.
  std::vector<AnyColumn> Columns(tailrace::Input input) const {
    std::vector<AnyColumn> columns;
    TailraceColumn found{};
    while (link_.Call(&TailraceHost::column_at, input.index_, static_cast<int32_t>(columns.size()),
                      &found) > 0) {
      ColumnInfo info{std::string(detail::FromAbi(found.name)),
                      ColumnType(std::string(detail::FromAbi(found.type)))};
      columns.emplace_back(input, columns.size(), std::move(info), found.key_index >= 0);
    }
    return columns;
  }

  /// The column at `index` of the operator's `key`.
  template <class T>
  KeyColumn<T> Key(int32_t index = 0) const {
    TailraceBytes type{};
    const int32_t field = link_.Call(&TailraceHost::key_column, index, &type);
    return {static_cast<size_t>(field), "the key", detail::FromAbi(type)};
  }

  /// Whether the operator's `time` allows timers on `clock`.
  bool HasClock(Clock clock) const {
    return link_.host->require_clock(link_.session, static_cast<int32_t>(clock)) >= 0;
  }
  /// Refuses an operator that does not.
  void RequireClock(Clock clock) const {
    link_.Call(&TailraceHost::require_clock, static_cast<int32_t>(clock));
  }

  /// A `ttl` of zero keeps state for ever. It counts on the wall clock, from each write.
  template <class T>
  ValueState<T> Value(std::string_view name, Duration ttl = {}) const {
    return {link_, Declare(TAILRACE_VALUE, name, "", detail::Whole<T>::Name(), ttl)};
  }

  template <class T>
  ListState<T> List(std::string_view name, Duration ttl = {}) const {
    return {link_, Declare(TAILRACE_LIST, name, "", detail::Whole<T>::Name(), ttl)};
  }

  template <class K, class V>
  MapState<K, V> Map(std::string_view name, Duration ttl = {}) const {
    return {link_,
            Declare(TAILRACE_MAP, name, detail::Whole<K>::Name(), detail::Whole<V>::Name(), ttl)};
  }

  /// One map that the calls for all keys read. Only OnBroadcast may write it.
  template <class K, class V>
  MapState<K, V> BroadcastMap(std::string_view name) const {
    return {link_, Declare(TAILRACE_BROADCAST_MAP, name, detail::Whole<K>::Name(),
                           detail::Whole<V>::Name(), {})};
  }

  /// A pipeline reads the output without a name as `OPERATOR`, and others as `OPERATOR.NAME`.
  template <class T>
  tailrace::Output<T> Output(std::string_view name = {}) const {
    return {link_, link_.Call(&TailraceHost::declare_output, detail::ToAbi(name),
                              detail::ToAbi(detail::Whole<T>::Name()))};
  }

  /// The same, with columns that are known only at run time.
  ValueState<Values> Value(std::string_view name, Layout layout, Duration ttl = {}) const {
    const detail::Whole<Values> format(std::move(layout));
    return {link_, Declare(TAILRACE_VALUE, name, "", format.Name(), ttl), format};
  }

  ListState<Values> List(std::string_view name, Layout layout, Duration ttl = {}) const {
    const detail::Whole<Values> format(std::move(layout));
    return {link_, Declare(TAILRACE_LIST, name, "", format.Name(), ttl), format};
  }

  template <class K>
  MapState<K, Values> Map(std::string_view name, Layout layout, Duration ttl = {}) const {
    const detail::Whole<Values> format(std::move(layout));
    return {link_, Declare(TAILRACE_MAP, name, detail::Whole<K>::Name(), format.Name(), ttl),
            format};
  }

  MapState<Values, Values> Map(std::string_view name, Layout key, Layout layout,
                               Duration ttl = {}) const {
    const detail::Whole<Values> key_format(std::move(key));
    const detail::Whole<Values> format(std::move(layout));
    return {link_, Declare(TAILRACE_MAP, name, key_format.Name(), format.Name(), ttl), format,
            key_format};
  }

  tailrace::Output<Values> Output(Layout layout, std::string_view name = {}) const {
    const detail::Whole<Values> format(std::move(layout));
    return {link_,
            link_.Call(&TailraceHost::declare_output, detail::ToAbi(name),
                       detail::ToAbi(format.Name())),
            format};
  }

  /// An output with the columns of an input.
  RowOutput OutputLike(tailrace::Input input, std::string_view name = {}) const {
    return {link_,
            link_.Call(&TailraceHost::declare_output_like, detail::ToAbi(name), input.index_),
            input};
  }

  /// For what abi.h offers beyond this class.
  detail::Link& Abi() const { return link_; }

 private:
  template <class T>
  static constexpr int32_t ParamKind() {
    static_assert(
        std::same_as<T, std::string> || std::same_as<T, Duration> || std::is_arithmetic_v<T>,
        "A param is a std::string, a bool, a number or a tailrace::Duration");
    if (std::same_as<T, std::string>) return TAILRACE_PARAM_TEXT;
    if (std::same_as<T, Duration>) return TAILRACE_PARAM_DURATION;
    if (std::same_as<T, bool>) return TAILRACE_PARAM_BOOL;
    return std::floating_point<T> ? TAILRACE_PARAM_REAL : TAILRACE_PARAM_INTEGER;
  }

  template <class T>
  static T ParamAs(std::string_view name, const TailraceParam& value) {
    if constexpr (std::same_as<T, std::string>) {
      return std::string(detail::FromAbi(value.text));
    } else if constexpr (std::floating_point<T>) {
      return static_cast<T>(value.real);
    } else if constexpr (std::integral<T> && !std::same_as<T, bool>) {
      if (std::in_range<T>(value.integer)) return static_cast<T>(value.integer);
      throw HandlerError("the param '" + std::string(name) + "' is out of range");
    } else {
      return T(value.integer);
    }
  }

  int32_t Declare(int32_t kind, std::string_view name, std::string_view key_type,
                  std::string_view value_type, Duration ttl) const {
    return link_.Call(&TailraceHost::declare_state, kind, detail::ToAbi(name),
                      detail::ToAbi(key_type), detail::ToAbi(value_type), ttl.count());
  }

  detail::Link& link_;
};

}  // namespace tailrace
