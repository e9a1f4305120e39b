// The module tailrace._native. _native.pyi documents it.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "session.h"
#include "times.h"

namespace tailrace::python {
namespace {

using nb::literals::operator""_a;
using Object = nb::object;
using Format = detail::Whole<Object>;
using SessionPtr = std::shared_ptr<Session>;
using PyValue = Guarded<ValueState<Object>>;
using PyList = Guarded<ListState<Object>>;
using PyMap = Guarded<MapState<Object, Object>>;
struct PyOutput : Guarded<Output<Object>> {
  Object codec;
};
using PyContext = Guarded<Context>;
/// The indexes of an output, and of the input whose rows it takes.
using PyRowOutput = Guarded<std::pair<int32_t, int32_t>>;

template <class Function, class... Args>
int32_t Ask(const Session& session, Function TailraceHost::* function, Args... args) {
  session.CheckIsCurrent();
  return session.link.Call(function, args...);
}

Timestamp RequireTime(nb::handle time) {
  if (const std::optional<Timestamp> converted = AsTimestamp(time)) return *converted;
  throw nb::type_error("a timer's time must be a datetime, such as ctx.now() + timedelta(hours=1)");
}

Object ParamValue(const TailraceParam& value, int32_t kind) {
  if (kind == TAILRACE_PARAM_TEXT) return nb::str(value.text.data, value.text.size);
  return kind == TAILRACE_PARAM_REAL ? Object(nb::float_(value.real)) : nb::int_(value.integer);
}

void BindLookups(nb::class_<Session>& session) {
  session
      .def("param",
           [](const Session& self, std::string_view name, int32_t kind) {
             TailraceParam value{};
             const bool found = Ask(self, &TailraceHost::param, detail::ToAbi(name), kind, &value);
             return found ? ParamValue(value, kind) : nb::none();
           })
      .def("param_at",
           [](const Session& self, std::string_view name, int32_t index, int32_t kind) {
             TailraceParam value{};
             const bool found =
                 Ask(self, &TailraceHost::param_at, detail::ToAbi(name), index, kind, &value);
             return found ? ParamValue(value, kind) : nb::none();
           })
      .def("input_names",
           [](Session& self) {
             self.CheckIsCurrent();
             return Setup(self.link).InputNames();
           })
      .def("input",
           [](const Session& self, std::string_view name) {
             return Ask(self, &TailraceHost::input, detail::ToAbi(name));
           })
      .def("has_initial_state",
           [](const Session& self) {
             int32_t index = 0;
             return Ask(self, &TailraceHost::initial_state, &index) > 0;
           })
      .def("async_timeout",
           [](const Session& self) {
             int64_t timeout = 0;
             return Ask(self, &TailraceHost::async_timeout, &timeout) > 0 ? timeout : 0;
           })
      .def("columns",
           [](const Session& self, int32_t input) {
             nb::list columns;
             TailraceColumn column{};
             for (int32_t i = 0; Ask(self, &TailraceHost::column_at, input, i, &column) > 0; ++i) {
               columns.append(nb::make_tuple(detail::FromAbi(column.name),
                                             detail::FromAbi(column.type), column.key_index));
             }
             return columns;
           })
      .def("column_type",
           [](const Session& self, int32_t input, std::string_view name) {
             TailraceBytes type{};
             Ask(self, &TailraceHost::column, input, detail::ToAbi(name), &type);
             return detail::FromAbi(type);
           })
      .def("require_clock", [](const Session& self, Clock clock) {
        Ask(self, &TailraceHost::require_clock, static_cast<int32_t>(clock));
      });
}

int32_t Declare(const Session& session, int32_t kind, std::string_view name,
                const std::string& key_type, const Codec& value, int64_t ttl) {
  return Ask(session, &TailraceHost::declare_state, kind, detail::ToAbi(name),
             detail::ToAbi(key_type), detail::ToAbi(Format(value).Name()), ttl);
}

Object AddInput(Session& session, std::string name, Codec row) {
  InputColumns input{std::move(name), static_cast<int32_t>(session.inputs.size()), std::move(row)};
  for (const Codec& column : input.row.children) {
    const size_t field = input.fields.size();
    input.fields[column.name] = field;
    input.types[column.name] = column.type.Name();
  }
  return session.inputs.emplace_back(nb::cast(std::move(input)));
}

void BindDeclarations(nb::class_<Session>& session) {
  session.def("add_input", AddInput)
      .def_rw("key", &Session::key)
      .def("check_tasks_with",
           [](Session& self, Object check) { self.check_task = std::move(check); })
      .def("value",
           [](const SessionPtr& self, std::string_view name, const Codec& value, int64_t ttl) {
             const int32_t index = Declare(*self, TAILRACE_VALUE, name, "", value, ttl);
             return PyValue{self, {self->link, index, Format(value)}};
           })
      .def("list",
           [](const SessionPtr& self, std::string_view name, const Codec& value, int64_t ttl) {
             const int32_t index = Declare(*self, TAILRACE_LIST, name, "", value, ttl);
             return PyList{self, {self->link, index, Format(value)}};
           })
      .def("map",
           [](const SessionPtr& self, std::string_view name, const Codec& key, const Codec& value,
              int64_t ttl, bool is_broadcast) {
             const int32_t kind = is_broadcast ? TAILRACE_BROADCAST_MAP : TAILRACE_MAP;
             const int32_t index = Declare(*self, kind, name, Format(key).Name(), value, ttl);
             return PyMap{self, {self->link, index, Format(value), Format(key)}};
           })
      .def("output",
           [](const SessionPtr& self, std::string_view name, const Codec& value) {
             const int32_t index = Ask(*self, &TailraceHost::declare_output, detail::ToAbi(name),
                                       detail::ToAbi(Format(value).Name()));
             return PyOutput{{self, {self->link, index, Format(value)}}, nb::cast(value)};
           })
      .def("output_like", [](const SessionPtr& self, std::string_view name, int32_t input) {
        const int32_t index =
            Ask(*self, &TailraceHost::declare_output_like, detail::ToAbi(name), input);
        return PyRowOutput{self, {index, input}};
      });
}

Object ReadColumn(const OwnedRow& row, nb::handle name) {
  const InputColumns& input = *row.columns;
  PyObject* index = PyDict_GetItem(input.fields.ptr(), name.ptr());
  if (index == nullptr) {
    throw HandlerError(nb::str("{} has no column {!r}. Choose from: {}")
                           .format(input.name, name, nb::str(", ").attr("join")(input.fields))
                           .c_str());
  }
  const size_t field = PyLong_AsSize_t(index);
  return input.row.children[field].Read(TupleView(row.tuple), field);
}

void SendRow(const PyRowOutput& self, const OwnedRow& row, bool is_tombstone) {
  const auto [output, input] = self.guarded;
  if (!row.input.is(self.session->inputs[input]))
    throw HandlerError("a row was given to an output of another input. Check row.input first");
  Ask(*self.session, is_tombstone ? &TailraceHost::emit_tombstone : &TailraceHost::emit, output,
      detail::ToAbi(row.tuple));
}

void EmitRow(const PyRowOutput& self, const OwnedRow& row) { SendRow(self, row, row.is_tombstone); }

void DeleteRow(const PyRowOutput& self, const OwnedRow* row) {
  if (row != nullptr) return SendRow(self, *row, true);
  const auto [output, input] = self.guarded;
  Ask(*self.session, &TailraceHost::emit_tombstone, output, TailraceBytes{});
}

// The indexes of the block's rows that `rows` chooses.
std::vector<int64_t> ChosenRows(const Session& session, const Object& rows) {
  session.CheckIsCurrent();
  if (session.block.empty()) throw HandlerError("emit_block works only in on_block. Use emit");
  return nb::cast<std::vector<int64_t>>(
      nb::module_::import_("tailrace._blocks").attr("indexes_of")(rows, session.block.size()));
}

void EmitBlock(const PyOutput& self, const Object& block, const Object& rows) {
  const std::vector<int64_t> causes = ChosenRows(*self.session, rows);
  const nb::list values(
      nb::module_::import_("tailrace._blocks").attr("values_of")(block, self.codec, causes.size()));
  for (size_t i = 0; i < causes.size(); ++i) {
    Ask(*self.session, &TailraceHost::for_row, causes[i]);
    self->Emit(values[i]);
  }
}

void EmitRowsOfBlock(const PyRowOutput& self, const Object& rows) {
  const Session& session = *self.session;
  for (const int64_t row : ChosenRows(session, rows)) {
    Ask(session, &TailraceHost::for_row, row);
    Ask(session, &TailraceHost::emit, self.guarded.first, session.block[row]->tuple);
  }
}

void BindRows(nb::module_& module) {
  const auto as_dict = [](const OwnedRow& row) {
    return row.columns->row.ReadFields(TupleView(row.tuple));
  };
  nb::class_<InputColumns>(module, "Input")
      .def_ro("name", &InputColumns::name)
      .def_ro("_index", &InputColumns::index)
      .def_ro("_row", &InputColumns::row)
      .def_prop_ro("columns", [](const InputColumns& self) { return self.types.attr("copy")(); });
  nb::class_<OwnedRow>(module, "Row")
      .def("__getitem__", ReadColumn)
      .def("__contains__",
           [](const OwnedRow& row, nb::handle name) { return row.columns->fields.contains(name); })
      .def("__repr__", [=](const OwnedRow& row) { return nb::str("Row({})").format(as_dict(row)); })
      .def("to_dict", as_dict)
      .def_ro("input", &OwnedRow::input)
      .def_ro("is_tombstone", &OwnedRow::is_tombstone)
      .def_prop_ro("event_time",
                   [](const OwnedRow& row) { return ToPythonClamped(row.event_time); });
  nb::class_<PyOutput>(module, "Output", nb::is_generic())
      .def(
          "emit", [](const PyOutput& self, const Object& value) { self->Emit(value); },
          "value"_a.none())
      .def(
          "delete",
          [](const PyOutput& self, const Object& value) {
            value.is_none() ? self->Delete() : self->Delete(value);
          },
          "value"_a = nb::none())
      .def("emit_block", EmitBlock, "block"_a, "rows"_a = nb::none());
  nb::class_<PyRowOutput>(module, "RowOutput")
      .def("emit", EmitRow, "row"_a)
      .def("delete", DeleteRow, "row"_a = nb::none())
      .def("emit_block", EmitRowsOfBlock, "rows"_a = nb::none());
}

template <class State>
nb::class_<State> BindVariable(nb::module_& module, const char* name) {
  return nb::class_<State>(module, name, nb::is_generic())
      .def("exists", [](const State& self) { return self->Exists(); })
      .def("clear", [](const State& self) { self->Clear(); });
}

void BindState(nb::module_& module) {
  BindVariable<PyValue>(module, "ValueState")
      .def(
          "get",
          [](const PyValue& self, const Object& fallback) {
            return self->Get().value_or(fallback);
          },
          "default"_a = nb::none())
      .def(
          "set", [](const PyValue& self, const Object& value) { self->Set(value); },
          "value"_a.none());
  const auto all = [](const nb::iterable& values) {
    return nb::cast<std::vector<Object>>(nb::list(values));
  };
  BindVariable<PyList>(module, "ListState")
      .def("get", [](const PyList& self) { return self->Get(); })
      .def(
          "set", [=](const PyList& self, const nb::iterable& values) { self->Set(all(values)); },
          "values"_a)
      .def(
          "append", [](const PyList& self, const Object& value) { self->Append(value); },
          "value"_a.none())
      .def(
          "extend",
          [=](const PyList& self, const nb::iterable& values) { self->AppendAll(all(values)); },
          "values"_a);
}

void BindMap(nb::module_& module) {
  BindVariable<PyMap>(module, "MapState")
      .def(
          "get",
          [](const PyMap& self, const Object& key, const Object& fallback) {
            return self->Get(key).value_or(fallback);
          },
          "key"_a.none(), "default"_a = nb::none())
      .def(
          "set",
          [](const PyMap& self, const Object& key, const Object& value) { self->Set(key, value); },
          "key"_a.none(), "value"_a.none())
      .def(
          "remove", [](const PyMap& self, const Object& key) { self->Remove(key); }, "key"_a.none())
      .def(
          "__contains__", [](const PyMap& self, const Object& key) { return self->Contains(key); },
          "key"_a.none())
      .def("keys", [](const PyMap& self) { return self->Keys(); })
      .def("values", [](const PyMap& self) { return self->Values(); })
      .def(
          "items",
          [](const PyMap& self, const Object& after, std::optional<size_t> limit) {
            return after.is_none() ? self->Entries(limit.value_or(SIZE_MAX))
                                   : self->EntriesAfter(after, limit.value_or(SIZE_MAX));
          },
          nb::kw_only(), "after"_a = nb::none(), "limit"_a = nb::none());
}

Object CurrentKey(const PyContext& self) {
  TailraceBytes tuple{};
  Ask(*self.session, &TailraceHost::current_key, &tuple);
  nb::list parts;
  for (const Codec& column : self.session->key)
    parts.append(column.Read(TupleView(detail::FromAbi(tuple)), parts.size()));
  return parts.size() == 1 ? Object(parts[0]) : nb::tuple(parts);
}

Object LateBefore(const PyContext& self, const InputColumns* input) {
  int64_t time = 0;
  Ask(*self.session, &TailraceHost::read_time,
      input == nullptr ? TAILRACE_LATE_BEFORE : TAILRACE_INPUT_LATE_BEFORE + input->index, &time);
  return ToPythonClamped(detail::ToTimestamp(time));
}

void SendTimer(const PyContext& self, decltype(&TailraceHost::set_timer) function, Timestamp time,
               std::optional<Clock> clock, std::string_view tag) {
  const TailraceTimer timer{time.time_since_epoch().count(),
                            clock ? static_cast<int32_t>(*clock) : TAILRACE_OWN_CLOCK,
                            detail::ToAbi(tag)};
  Ask(*self.session, function, &timer);
}

void BindContext(nb::module_& module) {
  nb::class_<Timer>(module, "Timer")
      .def_prop_ro("time", [](const Timer& timer) { return ToPythonClamped(timer.time); })
      .def_ro("clock", &Timer::clock)
      .def_ro("tag", &Timer::tag);
  nb::class_<RunInfo>(module, "RunInfo")
      .def_ro("pipeline", &RunInfo::pipeline)
      .def_ro("operator", &RunInfo::operator_name)
      .def_ro("checkpoint_id", &RunInfo::checkpoint_id)
      .def_ro("run", &RunInfo::run)
      .def_ro("batch", &RunInfo::batch)
      .def_ro("worker", &RunInfo::worker)
      .def_ro("workers", &RunInfo::workers)
      .def_ro("shard", &RunInfo::shard)
      .def_ro("shards", &RunInfo::shards);
  nb::class_<PyContext>(module, "Context")
      .def_prop_ro("key", CurrentKey)
      .def(
          "for_row",
          [](const PyContext& self, int64_t index) {
            Ask(*self.session, &TailraceHost::for_row, index);
          },
          "index"_a)
      .def("info", [](const PyContext& self) { return self->Info(); })
      .def("now", [](const PyContext& self) { return ToPythonClamped(self->Now()); })
      .def("watermark", [](const PyContext& self) { return ToPythonClamped(self->Watermark()); })
      .def("late_before", LateBefore, "input"_a = nb::none())
      .def("timers", [](const PyContext& self) { return self->Timers(); })
      .def(
          "set_timer",
          [](const PyContext& self, nb::handle time, std::optional<Clock> clock,
             std::string_view tag) {
            SendTimer(self, &TailraceHost::set_timer, RequireTime(time), clock, tag);
          },
          "time"_a, "clock"_a = nb::none(), "tag"_a = "")
      .def(
          "delete_timer",
          [](const PyContext& self, nb::handle time, std::optional<Clock> clock,
             std::string_view tag) {
            SendTimer(self, &TailraceHost::delete_timer,
                      tag.empty() ? RequireTime(time) : Timestamp(), clock, tag);
          },
          "time"_a = nb::none(), "clock"_a = nb::none(), "tag"_a = "");
}

void BindCodec(nb::module_& module) {
  nb::class_<Codec>(module, "Codec")
      .def(
          "__init__",
          [](Codec* self, std::string type, const nb::str& name, std::string label,
             std::vector<Codec> children, Object made_as, Object fallback, bool refuses_none) {
            new (self) Codec{ColumnType(std::move(type)),
                             name,
                             std::move(label),
                             std::move(children),
                             std::move(made_as),
                             std::move(fallback),
                             refuses_none};
          },
          "type"_a, "name"_a, "label"_a, "children"_a, "made_as"_a.none(), "fallback"_a.none(),
          "refuses_none"_a)
      .def_prop_ro("type", [](const Codec& self) { return self.type.Name(); })
      .def_ro("name", &Codec::name)
      .def_ro("children", &Codec::children);
}

void Bind(nb::module_& module) {
  ImportDatetime();
  // A test that is interrupted leaves its handlers open.
  nb::set_leak_warnings(false);
  const nb::exception<HandlerError> error(module, "HandlerError");
  nb::enum_<Clock>(module, "Clock")
      .value("PROCESSING", Clock::kProcessing)
      .value("EVENT", Clock::kEvent);
  BindCodec(module);
  BindRows(module);
  BindState(module);
  BindMap(module);
  BindContext(module);
  nb::class_<Session> session(module, "Session");
  BindLookups(session);
  BindDeclarations(session);
  module.def("handler_type", [](Object handler_class, std::string name, const nb::set& callbacks) {
    return reinterpret_cast<uintptr_t>(
        MakeHandlerType(std::move(handler_class), std::move(name), callbacks));
  });
  module.def("serve_call", ServeCall);
  module.def("aggregate_type", [](Object aggregate_class, std::string name) {
    return reinterpret_cast<uintptr_t>(
        MakeAggregateType(std::move(aggregate_class), std::move(name)));
  });
}

}  // namespace
}  // namespace tailrace::python

NB_MODULE(_native, module) { tailrace::python::Bind(module); }
