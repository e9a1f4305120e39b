// The test's end of wire.h: it runs callbacks, and passes their calls to the host on.

#include <deque>

#include "session.h"
// After the ABI.
#include "../wire.h"

namespace tailrace::python {
namespace {

using wire::Message;

// A handler of this process, whose session is in the driver's.
struct Served {
  int socket;
  const TailraceHandlerType* type;
  void* handler = nullptr;
  Message reply;
  TailraceInfo info{};

  static Served& Of(TailraceSession* session) { return *reinterpret_cast<Served*>(session); }

  int32_t Ask(Message& request) {
    return request.Send(socket) && reply.Receive(socket) ? reply.Take<int32_t>() : -1;
  }
  template <class... Args>
  int32_t AskWith(wire::Request request, Args... args) {
    return Ask(Message().Put(request, args...));
  }
};

template <class Argument>
void PutArgument(Message& request, Argument argument) {
  if constexpr (!std::is_pointer_v<Argument>) {
    request.Put(argument);
  } else if constexpr (!wire::kIsResult<Argument>) {
    request.Put(*argument);
  }
}

template <class Argument>
void TakeResult(Message& reply, Argument argument) {
  if constexpr (wire::kIsResult<Argument>)
    *argument = reply.Take<std::remove_pointer_t<Argument>>();
}

template <size_t kIndex, class... Args>
int32_t Forward(TailraceSession* session, Args... args) {
  Served& self = Served::Of(session);
  Message request;
  request.Put(static_cast<wire::Request>(wire::kFirstPlain + kIndex));
  (PutArgument(request, args), ...);
  const int32_t result = self.Ask(request);
  if (result >= 0) (TakeResult(self.reply, args), ...);
  return result;
}

TailraceBytes ForwardLastError(TailraceSession* session) {
  Served& self = Served::Of(session);
  return self.AskWith(wire::kLastError) < 0 ? detail::ToAbi("tailrace has ended")
                                            : self.reply.Take<TailraceBytes>();
}

int32_t ForwardReadInfo(TailraceSession* session, const TailraceInfo** info) {
  Served& self = Served::Of(session);
  const int32_t result = self.AskWith(wire::kReadInfo);
  if (result >= 0) *info = &(self.info = self.reply.Take<TailraceInfo>());
  return result;
}

int32_t ForwardScan(TailraceSession* session, int32_t state, TailraceBytes after,
                    TailraceItemVisitor visit, void* user) {
  Served& self = Served::Of(session);
  const int32_t result = self.AskWith(wire::kScan, state, after);
  while (result >= 0 && self.reply.HasMore()) {
    const auto key = self.reply.Take<TailraceBytes>();
    if (visit(user, key, self.reply.Take<TailraceBytes>()) == 0) break;
  }
  return result;
}

int32_t ForwardListTimers(TailraceSession* session, TailraceTimerVisitor visit, void* user) {
  Served& self = Served::Of(session);
  const int32_t result = self.AskWith(wire::kListTimers);
  while (result >= 0 && self.reply.HasMore()) {
    const auto timer = self.reply.Take<TailraceTimer>();
    if (visit(user, &timer) == 0) break;
  }
  return result;
}

// It has the functions that a Python handler uses.
template <size_t... kIndexes>
constexpr TailraceHost MakeRemoteHost(std::index_sequence<kIndexes...> /*plain*/) noexcept {
  TailraceHost host{
      .size = sizeof(TailraceHost),
      .last_error = ForwardLastError,
      .fail = [](TailraceSession* session,
                 TailraceBytes reason) { Served::Of(session).AskWith(wire::kFail, reason); },
      .handler_type = [](TailraceSession* session) { return Served::Of(session).type; },
      .read_info = ForwardReadInfo,
      .scan = ForwardScan,
      .list_timers = ForwardListTimers};
  ((host.*std::get<kIndexes>(wire::kPlainFunctions) = Forward<kIndexes>), ...);
  return host;
}

constexpr TailraceHost kRemoteHost =
    MakeRemoteHost(std::make_index_sequence<std::tuple_size_v<decltype(wire::kPlainFunctions)>>());

void ServeLoad(Message& call, const nb::callable& load, Message& outcome) {
  const auto take = [&] {
    const auto text = call.Take<TailraceBytes>();
    return nb::bytes(text.data, text.size);
  };
  const nb::bytes file = take();
  const nb::bytes name = take();
  try {
    const auto* type =
        static_cast<const TailraceHandlerType*>(PyLong_AsVoidPtr(load(file, name, take()).ptr()));
    outcome.Put(0, type,
                wire::Callbacks{type->aggregate != nullptr, type->on_rows != nullptr,
                                type->on_block != nullptr, type->on_initial_state != nullptr,
                                type->on_broadcast != nullptr});
  } catch (const nb::python_error& error) {
    outcome.Put(-1, detail::ToAbi(nb::str(error.value()).c_str()));
  }
}

void ServeCreate(int socket, Message& call, Message& outcome) {
  auto served = std::make_unique<Served>(socket, call.Take<const TailraceHandlerType*>());
  served->handler =
      served->type->create(&kRemoteHost, reinterpret_cast<TailraceSession*>(served.get()));
  if (served->handler == nullptr) {
    outcome.Put(-1);
  } else {
    outcome.Put(0, served.release());
  }
}

void ServeCallback(wire::Callback callback, Message& call, Message& outcome) {
  using enum wire::Callback;
  auto* served = call.Take<Served*>();
  const TailraceHandlerType& type = *served->type;
  void* handler = served->handler;
  if (callback == kDestroy) {
    outcome.Put(type.destroy(handler));
    delete served;
  } else if (callback == kOnTimer) {
    const auto timer = call.Take<TailraceTimer>();
    outcome.Put(type.on_timer(handler, &timer));
  } else if (callback == kAggregate) {
    const auto step = call.Take<int32_t>();
    std::vector<TailraceBytes> tuples;
    while (call.HasMore()) tuples.push_back(call.Take<TailraceBytes>());
    TailraceBytes result{};
    outcome.Put(type.aggregate(handler, step, tuples.data(), &result)).Put(result);
  } else if (callback == kOnRows || callback == kOnBlock) {
    std::deque<TailraceRow> rows;
    std::vector<const TailraceRow*> pointers;
    while (call.HasMore()) pointers.push_back(&rows.emplace_back(call.Take<TailraceRow>()));
    outcome.Put((callback == kOnRows ? type.on_rows : type.on_block)(handler, pointers.data(),
                                                                     rows.size()));
  } else {
    const auto row = call.Take<TailraceRow>();
    const auto other = callback == kOnBroadcast ? type.on_broadcast : type.on_initial_state;
    outcome.Put((callback == kOnRow ? type.on_row : other)(handler, &row));
  }
}

}  // namespace

void ServeCall(int socket, const nb::callable& load) {
  Message call;
  if (!call.Receive(socket)) return;
  Message outcome;
  outcome.Put(wire::kReturn);
  const auto callback = call.Take<wire::Callback>();
  if (callback == wire::Callback::kLoad) {
    ServeLoad(call, load, outcome);
  } else if (callback == wire::Callback::kCreate) {
    ServeCreate(socket, call, outcome);
  } else {
    ServeCallback(callback, call, outcome);
  }
  outcome.Send(socket);
}

}  // namespace tailrace::python
