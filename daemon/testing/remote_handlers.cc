#include "daemon/testing/remote_handlers.h"

#include "engine/handler/abi_bytes.h"
#include "engine/handler/handler_library.h"
#include "sdk/python/wire.h"

namespace tailrace {
namespace {

using wire::Callback;
using wire::Message;

constexpr std::string_view kTestHasEnded = "the test's process has ended";

template <class Argument>
using Held = std::remove_const_t<std::remove_pointer_t<Argument>>;

template <class Argument>
Held<Argument> TakeArgument(Message& request) {
  return wire::kIsResult<Argument> ? Held<Argument>{} : request.Take<Held<Argument>>();
}

template <class Argument>
Argument Pass(Held<Argument>& value) {
  if constexpr (std::is_pointer_v<Argument>) {
    return &value;
  } else {
    return value;
  }
}

template <class... Args>
void AnswerPlain(int32_t (*function)(TailraceSession*, Args...), TailraceSession* session,
                 Message& request, Message& reply) {
  std::tuple<Held<Args>...> held{TakeArgument<Args>(request)...};
  std::apply(
      [&](Held<Args>&... values) {
        reply.Put(function(session, Pass<Args>(values)...));
        ((wire::kIsResult<Args> ? reply.Put(values) : reply), ...);
      },
      held);
}

// A visitor's items come before the result is known, and must follow it.
void AnswerWithItems(const std::function<int32_t(Message& items)>& list, Message& reply) {
  if (const int32_t result = list(reply.Put(0)); result < 0) (reply = {}).Put(result);
}

void AnswerRequest(wire::Request kind, const TailraceHost& host, TailraceSession* session,
                   Message& request, Message& reply) {
  if (kind == wire::kLastError) {
    reply.Put(0, host.last_error(session));
  } else if (kind == wire::kFail) {
    host.fail(session, request.Take<TailraceBytes>());
    reply.Put(0);
  } else if (kind == wire::kReadInfo) {
    const TailraceInfo* info = nullptr;
    reply.Put(host.read_info(session, &info));
    if (info != nullptr) reply.Put(*info);
  } else if (kind == wire::kScan) {
    const auto state = request.Take<int32_t>();
    const auto add = [](void* items, TailraceBytes key, TailraceBytes value) {
      static_cast<Message*>(items)->Put(key, value);
      return 1;
    };
    AnswerWithItems(
        [&](Message& items) {
          return host.scan(session, state, request.Take<TailraceBytes>(), add, &items);
        },
        reply);
  } else if (kind == wire::kListTimers) {
    const auto add = [](void* items, const TailraceTimer* timer) {
      static_cast<Message*>(items)->Put(*timer);
      return 1;
    };
    AnswerWithItems([&](Message& items) { return host.list_timers(session, add, &items); }, reply);
  } else {
    int next = wire::kFirstPlain;
    const auto answer_if_meant = [&](auto function) {
      if (next++ == kind) AnswerPlain(host.*function, session, request, reply);
    };
    std::apply([&](auto... functions) { (answer_if_meant(functions), ...); },
               wire::kPlainFunctions);
  }
}

}  // namespace

struct RemoteHandlers::Type : TailraceHandlerType {
  RemoteHandlers* owner;
  /// An address in the other process.
  void* remote;
  std::string own_name;
};

struct RemoteHandlers::Instance {
  RemoteHandlers& owner;
  /// These two are null while a type is loaded.
  const TailraceHost* host = nullptr;
  TailraceSession* session = nullptr;
  void* remote = nullptr;
  /// The rest of the last kReturn.
  Message outcome;

  static Instance& At(void* handler) { return *static_cast<Instance*>(handler); }

  Message Begin(Callback callback) const { return std::move(Message().Put(callback, remote)); }

  int32_t Call(Message call) {
    owner.announce_();
    while (call.Send(owner.socket_) && outcome.Receive(owner.socket_)) {
      const auto kind = outcome.Take<wire::Request>();
      if (kind == wire::kReturn) return outcome.Take<int32_t>();
      if (host == nullptr) break;
      AnswerRequest(kind, *host, session, outcome, call = {});
    }
    (outcome = {}).Put(BytesOf(kTestHasEnded));
    if (host != nullptr) host->fail(session, BytesOf(kTestHasEnded));
    return -1;
  }

  static void* Create(const TailraceHost* host, TailraceSession* session) {
    const auto& type = static_cast<const Type&>(*host->handler_type(session));
    auto made = std::make_unique<Instance>(*type.owner, host, session, type.remote);
    if (made->Call(made->Begin(Callback::kCreate)) < 0) return nullptr;
    made->remote = made->outcome.Take<void*>();
    return made.release();
  }

  template <Callback kCallback, class Argument>
  static int32_t With(void* handler, const Argument* argument) {
    return At(handler).Call(At(handler).Begin(kCallback).Put(*argument));
  }

  template <Callback kCallback>
  static int32_t WithRows(void* handler, const TailraceRow* const* rows, size_t count) {
    Message call = At(handler).Begin(kCallback);
    for (const TailraceRow* row : std::span(rows, count)) call.Put(*row);
    return At(handler).Call(std::move(call));
  }

  static int32_t Aggregate(void* handler, int32_t step, const TailraceBytes* tuples,
                           TailraceBytes* result) {
    Instance& self = At(handler);
    Message call = self.Begin(Callback::kAggregate).Put(step);
    if (step != TAILRACE_AGGREGATE_TYPES) call.Put(tuples[0]);
    if (step == TAILRACE_AGGREGATE_MERGE) call.Put(tuples[1]);
    const int32_t returned = self.Call(std::move(call));
    *result = self.outcome.Take<TailraceBytes>();
    return returned;
  }

  static int32_t Destroy(void* handler) {
    const std::unique_ptr<Instance> self(&At(handler));
    return self->Call(self->Begin(Callback::kDestroy));
  }
};

RemoteHandlers::RemoteHandlers(int socket, std::function<void()> announce)
    : socket_(socket), announce_(std::move(announce)) {}

RemoteHandlers::~RemoteHandlers() = default;

Result<const TailraceHandlerType*> RemoteHandlers::Load(const OperatorSpec& op) {
  if (!op.is_python) return LoadHandler(op);
  Instance loader{*this};
  if (loader.Call(Message().Put(Callback::kLoad, BytesOf(op.library), BytesOf(op.handler),
                                BytesOf(op.venv))) < 0)
    return Invalid("{}", ViewOf(loader.outcome.Take<TailraceBytes>()));
  Type& type = *types_.emplace_back(std::make_unique<Type>(
      TailraceHandlerType{}, this, loader.outcome.Take<void*>(), op.handler));
  const auto has = loader.outcome.Take<wire::Callbacks>();
  type.size = sizeof(TailraceHandlerType);
  type.abi_version = TAILRACE_ABI_VERSION;
  type.name = type.own_name.c_str();
  type.create = Instance::Create;
  type.destroy = Instance::Destroy;
  type.on_row = Instance::With<Callback::kOnRow>;
  type.on_timer = Instance::With<Callback::kOnTimer>;
  if (has.is_aggregate) type.aggregate = Instance::Aggregate;
  if (has.on_rows) type.on_rows = Instance::WithRows<Callback::kOnRows>;
  if (has.on_block) type.on_block = Instance::WithRows<Callback::kOnBlock>;
  if (has.on_initial_state) type.on_initial_state = Instance::With<Callback::kOnInitialState>;
  if (has.on_broadcast) type.on_broadcast = Instance::With<Callback::kOnBroadcast>;
  return &type;
}

}  // namespace tailrace
