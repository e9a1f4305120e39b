#pragma once

// The one header that a handler includes. It needs C++20 and nothing but the standard library.

#include <memory>
#include <span>
#include <vector>

#include "abi.h"
#include "aggregate.h"
#include "context.h"
#include "row.h"
#include "setup.h"
#include "state.h"

namespace tailrace {

/// Derive from it, with a constructor that takes `Setup&`. Each worker has its own instance and
/// calls it from one thread at a time. Members are not checkpointed: keep state in variables.
///
/// A callback that throws leaves no trace: its state changes, timers and output are undone.
class Handler {
 public:
  virtual ~Handler() = default;

  virtual void OnRow(const Row& row, Context& ctx) = 0;
  /// In micro-batch mode, all of a key's rows of the batch. Without it, each goes to OnRow.
  virtual void OnRows(std::span<const Row> rows, Context& ctx) {
    for (const Row& row : rows) OnRow(row, ctx);
  }
  virtual void OnTimer(const Timer& /*timer*/, Context& /*ctx*/) {}
  /// Each row of the operator's `initial_state`, before any input. It may not emit.
  virtual void OnInitialState(const Row& /*row*/, Context& /*ctx*/) {}
  /// Each row of a broadcast input, on one worker. It may use only broadcast maps, and not emit.
  virtual void OnBroadcast(const Row& /*row*/, Context& /*ctx*/) {}
  /// At the end of a run. There is no current key.
  virtual void Close() {}
};

/// For an operator without a key, whose work costs less for many rows at once, as a model's does.
class BlockHandler : public Handler {
 public:
  /// The rows that are waiting. Call `ctx.ForRow` before emitting what comes from one of them.
  virtual void OnBlock(std::span<const Row> rows, Context& ctx) = 0;

 private:
  void OnRow(const Row& /*row*/, Context& /*ctx*/) final {}
};

namespace detail {

struct Instance {
  Link link;
  std::unique_ptr<Handler> handler;
  std::vector<Row> rows;
};

template <class T>
struct EntryPoints {
  static void* Create(const TailraceHost* host, TailraceSession* session) {
    auto instance = std::make_unique<Instance>();
    instance->link.host = host;
    instance->link.session = session;
    const int32_t result = instance->link.Guard([&] {
      if (host->size < sizeof(TailraceHost)) {
        throw HandlerError(
            "it was built with a newer SDK than this daemon has. Run a newer Tailrace");
      }
      Setup setup(instance->link);
      instance->handler = std::make_unique<T>(setup);
    });
    return result < 0 ? nullptr : instance.release();
  }

  template <void (Handler::*kCallback)(const Row&, Context&)>
  static int32_t WithRow(void* handler, const TailraceRow* row) {
    auto& instance = *static_cast<Instance*>(handler);
    Context context(instance.link);
    return instance.link.Guard([&] { ((*instance.handler).*kCallback)(Row(*row), context); });
  }

  static int32_t OnTimer(void* handler, const TailraceTimer* timer) {
    auto& instance = *static_cast<Instance*>(handler);
    Context context(instance.link);
    return instance.link.Guard([&] { instance.handler->OnTimer(FromAbi(*timer), context); });
  }

  template <class Base, void (Base::*kCallback)(std::span<const Row>, Context&)>
  static int32_t WithRows(void* handler, const TailraceRow* const* rows, size_t count) {
    auto& instance = *static_cast<Instance*>(handler);
    Context context(instance.link);
    return instance.link.Guard([&] {
      instance.rows.clear();
      for (const TailraceRow* row : std::span(rows, count)) instance.rows.emplace_back(*row);
      (static_cast<Base&>(*instance.handler).*kCallback)(instance.rows, context);
    });
  }

  static int32_t Destroy(void* handler) {
    const std::unique_ptr<Instance> instance(static_cast<Instance*>(handler));
    return instance->link.Guard([&] { instance->handler->Close(); });
  }
};

template <std::derived_from<Handler> T>
constexpr TailraceHandlerType DescribeHandler(const char* name) noexcept {
  // A method that T merely inherits from Handler is a pointer to a member of Handler.
  constexpr bool kLacksOnRows =
      requires { requires std::same_as<decltype(&T::OnRows), decltype(&Handler::OnRows)>; };
  constexpr bool kLacksOnInitialState = requires {
    requires std::same_as<decltype(&T::OnInitialState), decltype(&Handler::OnInitialState)>;
  };
  constexpr bool kLacksOnBroadcast = requires {
    requires std::same_as<decltype(&T::OnBroadcast), decltype(&Handler::OnBroadcast)>;
  };
  return {
      sizeof(TailraceHandlerType),
      TAILRACE_ABI_VERSION,
      name,
      EntryPoints<T>::Create,
      EntryPoints<T>::template WithRow<&Handler::OnRow>,
      EntryPoints<T>::OnTimer,
      kLacksOnRows ? nullptr : EntryPoints<T>::template WithRows<Handler, &Handler::OnRows>,
      kLacksOnInitialState ? nullptr : EntryPoints<T>::template WithRow<&Handler::OnInitialState>,
      EntryPoints<T>::Destroy,
      nullptr,
      nullptr,
      nullptr,
      kLacksOnBroadcast ? nullptr : EntryPoints<T>::template WithRow<&Handler::OnBroadcast>,
      std::derived_from<T, BlockHandler>
          ? EntryPoints<T>::template WithRows<BlockHandler, &BlockHandler::OnBlock>
          : nullptr};
}

/// A link in this library's list of handlers. Hidden, so that two libraries never share the list.
struct __attribute__((visibility("hidden"))) Registration {
  explicit Registration(TailraceHandlerType registered) noexcept
      : type(registered), next(std::exchange(first, this)) {}

  static inline const Registration* first = nullptr;
  TailraceHandlerType type;
  const Registration* next;
};

}  // namespace detail
}  // namespace tailrace

extern "C" [[gnu::used, gnu::visibility("default")]] inline const TailraceHandlerType*
tailrace_handler_at(size_t index) {  // NOLINT(readability-identifier-naming): a C symbol
  const tailrace::detail::Registration* at = tailrace::detail::Registration::first;
  for (; at != nullptr && index > 0; --index) at = at->next;
  return at == nullptr ? nullptr : &at->type;
}

#define TAILRACE_REGISTRATION_AT(number) TAILRACE_REGISTRATION_NAME(number)
#define TAILRACE_REGISTRATION_NAME(number) kTailraceHandler##number

/// Offers a handler class under the name that a pipeline's `handler.name` gives.
#define TAILRACE_HANDLER(name, ...)                                                    \
  static const ::tailrace::detail::Registration TAILRACE_REGISTRATION_AT(__COUNTER__)( \
      ::tailrace::detail::DescribeHandler<__VA_ARGS__>(name))

/// Offers a class derived from Aggregate, under the name that an operator's `functions` gives.
#define TAILRACE_AGGREGATE(name, ...)                                                  \
  static const ::tailrace::detail::Registration TAILRACE_REGISTRATION_AT(__COUNTER__)( \
      ::tailrace::detail::AggregateInstance<__VA_ARGS__>::Describe(name))
