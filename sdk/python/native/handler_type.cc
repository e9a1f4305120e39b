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
    if (method(argument, context).is_none()) return;
    throw HandlerError(
        "a callback returned, yielded or awaited something. Make it a plain method that returns "
        "None, and send rows with an output's emit()");
  }
};

Instance& InstanceAt(void* handler) { return *static_cast<Instance*>(handler); }

void* Create(const TailraceHost* host, TailraceSession* session) {
  const InterpreterLock lock;
  auto made = std::make_unique<Instance>();
  made->session->link.host = host;
  made->session->link.session = session;
  const auto& type = static_cast<const PythonType&>(*host->handler_type(session));
  const int32_t result = made->Run([&] {
    made->context = nb::cast(Guarded<Context>{made->session, Context(made->session->link)});
    made->handler = HostFunction("create")(type.handler_class, made->session);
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

int32_t OnInitialState(void* handler, const TailraceRow* row) {
  Instance& self = InstanceAt(handler);
  return self.Run(
      [&] { self.Call(nb::getattr(self.handler, "on_initial_state"), self.RowOf(*row)); });
}

int32_t Destroy(void* handler) {
  const InterpreterLock lock;
  const std::unique_ptr<Instance> self(&InstanceAt(handler));
  return self->Run([&] { self->handler.attr("close")(); });
}

}  // namespace

const TailraceHandlerType* MakeHandlerType(nb::object handler_class, std::string name,
                                           bool has_on_rows, bool has_on_initial_state) {
  // Never destroyed, since at exit nobody holds the interpreter's lock.
  static auto* const kTypes = new std::vector<std::unique_ptr<PythonType>>();
  PythonType& type = *kTypes->emplace_back(std::make_unique<PythonType>(
      TailraceHandlerType{.size = sizeof(TailraceHandlerType),
                          .abi_version = TAILRACE_ABI_VERSION,
                          .create = Create,
                          .on_row = OnRow,
                          .on_timer = OnTimer,
                          .on_rows = has_on_rows ? OnRows : nullptr,
                          .on_initial_state = has_on_initial_state ? OnInitialState : nullptr,
                          .destroy = Destroy,
                          .begin_run = [](void* handler) { InstanceAt(handler).run.emplace(); },
                          .end_run = [](void* handler) { InstanceAt(handler).run.reset(); }},
      std::move(handler_class), std::move(name)));
  type.name = type.own_name.c_str();
  return &type;
}

}  // namespace tailrace::python
