// The callbacks that the daemon makes, through the same interface as for a C++ handler.

#include <mutex>

#include <nanobind/stl/shared_ptr.h>

#include "session.h"

namespace tailrace::python {
namespace {

struct PythonType : TailraceHandlerType {
  nb::object handler_class;
  std::string own_name;
};

class InterpreterLock {
 public:
  InterpreterLock() {
    // A thread keeps its state between calls, and with it its thread-local data.
    if (PyGILState_GetThisThreadState() == nullptr) {
      PyGILState_Ensure();
      PyEval_SaveThread();
    }
    // CPython lets a worker that gives the lock up take it back before a waiting one wakes, which
    // can starve that one for many seconds. So the waiting one holds the others off meanwhile.
    static std::mutex next_in_line;
    std::unique_lock turn(next_in_line, std::defer_lock);
    if (PyGILState_Check() == 0) turn.lock();
    before_ = PyGILState_Ensure();
  }
  InterpreterLock(const InterpreterLock&) = delete;
  InterpreterLock& operator=(const InterpreterLock&) = delete;
  ~InterpreterLock() { PyGILState_Release(before_); }

 private:
  PyGILState_STATE before_;
};

nb::object HostFunction(const char* name) {
  return nb::module_::import_("tailrace._host").attr(name);
}

std::string Describe(const nb::python_error& error) {
  try {
    return nb::bytes(HostFunction("describe")(error.value())).c_str();
  } catch (const std::exception&) {
    return "it raised an exception that cannot be shown";
  }
}

struct Instance {
  std::shared_ptr<Session> session = std::make_shared<Session>();
  nb::object handler;
  nb::object on_row;
  nb::object context;
  /// Runs a coroutine to its end. None unless the operator is async.
  nb::object awaiter;
  /// Handing the lock over after each row would cost more than most handlers do.
  std::optional<InterpreterLock> run;

  template <class Callback>
  int32_t Run(Callback callback) noexcept {
    std::optional<InterpreterLock> lock;
    if (!run) lock.emplace();
    const detail::Link& link = session->link;
    Session::current = session.get();
    int32_t result = -1;
    try {
      callback();
      result = 0;
    } catch (const nb::python_error& error) {
      link.host->fail(link.session, detail::ToAbi(Describe(error)));
    } catch (const std::exception& error) {
      link.host->fail(link.session, detail::ToAbi(error.what()));
    }
    Session::current = nullptr;
    return result;
  }

  nb::object RowOf(const TailraceRow& row) const {
    const nb::object& input = session->inputs[row.input];
    return nb::cast(OwnedRow{input, nb::inst_ptr<InputColumns>(input),
                             std::string(detail::FromAbi(row.tuple)),
                             detail::ToTimestamp(row.event_time), row.is_tombstone != 0});
  }

  // Other engines take a callback's result as its output, which would be lost here.
  void Call(nb::handle method, nb::handle argument) const {
    const nb::object result = method(argument, context);
    if (!result.is_none()) HostFunction("settle")(result, awaiter);
  }

  const PythonType& Attach(const TailraceHost* host, TailraceSession* of_host) const {
    session->link.host = host;
    session->link.session = of_host;
    return static_cast<const PythonType&>(*host->handler_type(of_host));
  }
};

Instance& InstanceAt(void* handler) { return *static_cast<Instance*>(handler); }

void* Create(const TailraceHost* host, TailraceSession* session) {
  const InterpreterLock lock;
  auto made = std::make_unique<Instance>();
  const PythonType& type = made->Attach(host, session);
  const int32_t result = made->Run([&] {
    made->context = nb::cast(Guarded<Context>{made->session, Context(made->session->link)});
    const nb::object created = HostFunction("create")(type.handler_class, made->session);
    made->handler = created[0];
    made->awaiter = created[1];
    made->on_row = made->handler.attr("on_row");
  });
  return result < 0 ? nullptr : made.release();
}

int32_t OnRow(void* handler, const TailraceRow* row) {
  Instance& self = InstanceAt(handler);
  return self.Run([&] { self.Call(self.on_row, self.RowOf(*row)); });
}

int32_t OnTimer(void* handler, const TailraceTimer* timer) {
  Instance& self = InstanceAt(handler);
  return self.Run(
      [&] { self.Call(nb::getattr(self.handler, "on_timer"), nb::cast(detail::FromAbi(*timer))); });
}

int32_t OnRows(void* handler, const TailraceRow* const* rows, size_t count) {
  Instance& self = InstanceAt(handler);
  return self.Run([&] {
    nb::list list;
    for (const TailraceRow* row : std::span(rows, count)) list.append(self.RowOf(*row));
    self.Call(nb::getattr(self.handler, "on_rows"), list);
  });
}

// Times stay numbers, which Arrow takes many times faster than datetimes.
nb::list ColumnOf(std::span<const TailraceRow* const> rows, const Codec& column, size_t field) {
  const ColumnType::Kind kind = column.type.GetKind();
  const bool is_time = kind == ColumnType::Kind::kDate || kind == ColumnType::Kind::kTimestamp;
  nb::list values;
  for (const TailraceRow* row : rows) {
    const TupleView tuple(detail::FromAbi(row->tuple));
    values.append(is_time && !tuple.IsNull(field) ? nb::int_(tuple.Int(field))
                                                  : column.Read(tuple, field));
  }
  return values;
}

int32_t OnBlock(void* handler, const TailraceRow* const* rows, size_t count) {
  Instance& self = InstanceAt(handler);
  Session& session = *self.session;
  session.block = {rows, count};
  const int32_t result = self.Run([&] {
    const nb::object& input = session.inputs[0];
    nb::list columns;
    for (const Codec& column : nb::inst_ptr<InputColumns>(input)->row.children)
      columns.append(ColumnOf(session.block, column, columns.size()));
    self.Call(nb::getattr(self.handler, "on_block"),
              nb::module_::import_("tailrace._blocks").attr("batch_of")(input, columns));
  });
  session.block = {};
  return result;
}

int32_t OnInitialState(void* handler, const TailraceRow* row) {
  Instance& self = InstanceAt(handler);
  return self.Run(
      [&] { self.Call(nb::getattr(self.handler, "on_initial_state"), self.RowOf(*row)); });
}

int32_t OnBroadcast(void* handler, const TailraceRow* row) {
  Instance& self = InstanceAt(handler);
  return self.Run([&] { self.Call(nb::getattr(self.handler, "on_broadcast"), self.RowOf(*row)); });
}

struct AggregateInstance : Instance {
  using Format = detail::Whole<nb::object>;
  struct Types {
    Format value;
    Format partial;
    Codec result;
  };

  std::unique_ptr<Types> types;
  std::string type_names;
  TupleWriter out;

  std::string_view Step(int32_t step, const TailraceBytes* tuples) {
    const auto read = [&](const Format& format, size_t i) {
      return format.Read(TupleView(detail::FromAbi(tuples[i])));
    };
    const Format& partial = types->partial;
    if (step == TAILRACE_AGGREGATE_START)
      return partial.Write(out, handler.attr("start")(read(types->value, 0))).Encoded();
    if (step == TAILRACE_AGGREGATE_MERGE)
      return partial.Write(out, handler.attr("merge")(read(partial, 0), read(partial, 1)))
          .Encoded();
    if (step == TAILRACE_AGGREGATE_TYPES) return type_names;
    out.Reset(1);
    types->result.Write(out, 0, handler.attr("finish")(read(partial, 0)));
    return out.View().Encoded();
  }
};

void* CreateAggregate(const TailraceHost* host, TailraceSession* session) {
  const InterpreterLock lock;
  auto made = std::make_unique<AggregateInstance>();
  const PythonType& type = made->Attach(host, session);
  const int32_t result = made->Run([&] {
    const nb::object codecs =
        nb::module_::import_("tailrace._aggregate").attr("codecs_of")(type.handler_class);
    made->types = std::make_unique<AggregateInstance::Types>(
        AggregateInstance::Format(nb::cast<Codec>(codecs[0])),
        AggregateInstance::Format(nb::cast<Codec>(codecs[1])), nb::cast<Codec>(codecs[2]));
    const AggregateInstance::Types& types = *made->types;
    made->type_names = "struct<value:" + types.value.Name() + ",partial:" + types.partial.Name() +
                       ",result:" + types.result.type.Name() + ">";
    made->handler = type.handler_class();
  });
  return result < 0 ? nullptr : static_cast<Instance*>(made.release());
}

int32_t RunAggregate(void* handler, int32_t step, const TailraceBytes* tuples,
                     TailraceBytes* result) {
  auto& self = static_cast<AggregateInstance&>(InstanceAt(handler));
  return self.Run([&] { *result = detail::ToAbi(self.Step(step, tuples)); });
}

int32_t DestroyAggregate(void* handler) {
  const InterpreterLock lock;
  delete &static_cast<AggregateInstance&>(InstanceAt(handler));
  return 0;
}

int32_t Destroy(void* handler) {
  const InterpreterLock lock;
  const std::unique_ptr<Instance> self(&InstanceAt(handler));
  return self->Run([&] { HostFunction("close")(self->handler, self->awaiter); });
}

const TailraceHandlerType* Keep(TailraceHandlerType callbacks, nb::object handler_class,
                                std::string name) {
  // Never destroyed, since at exit nobody holds the interpreter's lock.
  static auto* const kTypes = new std::vector<std::unique_ptr<PythonType>>();
  PythonType& type = *kTypes->emplace_back(
      std::make_unique<PythonType>(callbacks, std::move(handler_class), std::move(name)));
  type.size = sizeof(TailraceHandlerType);
  type.abi_version = TAILRACE_ABI_VERSION;
  type.name = type.own_name.c_str();
  type.begin_run = [](void* handler) { InstanceAt(handler).run.emplace(); };
  type.end_run = [](void* handler) { InstanceAt(handler).run.reset(); };
  return &type;
}

}  // namespace

const TailraceHandlerType* MakeHandlerType(nb::object handler_class, std::string name,
                                           const nb::set& callbacks) {
  return Keep(
      {.create = Create,
       .on_row = OnRow,
       .on_timer = OnTimer,
       .on_rows = callbacks.contains("on_rows") ? OnRows : nullptr,
       .on_initial_state = callbacks.contains("on_initial_state") ? OnInitialState : nullptr,
       .destroy = Destroy,
       .on_broadcast = callbacks.contains("on_broadcast") ? OnBroadcast : nullptr,
       .on_block = callbacks.contains("on_block") ? OnBlock : nullptr},
      std::move(handler_class), std::move(name));
}

const TailraceHandlerType* MakeAggregateType(nb::object aggregate_class, std::string name) {
  return Keep({.create = CreateAggregate, .destroy = DestroyAggregate, .aggregate = RunAggregate},
              std::move(aggregate_class), std::move(name));
}

}  // namespace tailrace::python
