#include "engine/handler/handler_host.h"

#include <ranges>

#include "common/base/log.h"
#include "common/base/utf8.h"
#include "common/base/waker.h"
#include "engine/handler/abi_bytes.h"
#include "engine/handler/handler_table.h"

namespace tailrace {

// Routes the handler's calls to whichever phase it is in.
struct HostFunctions {
  static HandlerHost& HostOf(TailraceSession* session) {
    return *reinterpret_cast<HandlerHost*>(session);
  }

  [[gnu::cold, gnu::noinline]] static int32_t Refuse(HandlerHost& host, const Error& error) {
    host.refusal_ = error.message;
    return -1;
  }

  [[gnu::cold, gnu::noinline]] static int32_t RefuseOutsideCall(HandlerHost& host) {
    return Refuse(
        host, Invalid("state, timers and outputs may be used only in the On... callbacks").error());
  }

  static int32_t Answer(HandlerHost& host, const Result<int32_t>& result) {
    return result ? *result : Refuse(host, result.error());
  }

  template <auto kMethod, class... Args>
  static int32_t InSetup(TailraceSession* session, Args... args) noexcept {
    HandlerHost& host = HostOf(session);
    if (host.setup_ != nullptr) return Answer(host, (host.setup_->*kMethod)(args...));
    return Answer(host, Invalid("Setup may be used only in the handler's constructor"));
  }

  template <auto kMethod, class... Args>
  [[gnu::flatten]] static int32_t InCall(TailraceSession* session, Args... args) noexcept {
    HandlerHost& host = HostOf(session);
    if (host.calls_ == nullptr) return RefuseOutsideCall(host);
    return Answer(host, (host.calls_->*kMethod)(args...));
  }

  static TailraceBytes LastError(TailraceSession* session) noexcept {
    return BytesOf(HostOf(session).refusal_);
  }

  static void NoteFailure(TailraceSession* session, TailraceBytes reason) noexcept {
    HostOf(session).failure_ = AsUtf8(ViewOf(reason));
  }

  static const TailraceHandlerType* TypeOf(TailraceSession* session) noexcept {
    return &HostOf(session).own_table_;
  }

  static int32_t FunctionAt(TailraceSession* session, int32_t index, TailraceBytes* name) noexcept {
    const auto& functions = HostOf(session).functions_;
    if (static_cast<size_t>(index) >= functions.size()) return 0;
    *name = BytesOf(functions[index].first);
    return 1;
  }

  static int32_t Aggregate(TailraceSession* session, int32_t index, int32_t step,
                           const TailraceBytes* tuples, TailraceBytes* result) noexcept {
    HandlerHost& host = HostOf(session);
    if (static_cast<size_t>(index) >= host.functions_.size())
      return Answer(host, Invalid("the operator has no such function"));
    const auto& [name, function] = host.functions_[index];
    if (function->type_.aggregate(function->handler_, step, tuples, result) >= 0) return 0;
    return Answer(host, Failed("the aggregate {} failed: {}", name, function->failure_));
  }

  static constexpr TailraceHost kTable = {
      .size = sizeof(TailraceHost),
      .last_error = LastError,
      .fail = NoteFailure,
      .handler_type = TypeOf,
      .param = InSetup<&HandlerSetup::Param>,
      .param_at = InSetup<&HandlerSetup::ParamAt>,
      .input_at = InSetup<&HandlerSetup::InputAt>,
      .column_at = InSetup<&HandlerSetup::ColumnAt>,
      .input = InSetup<&HandlerSetup::Input>,
      .initial_state = InSetup<&HandlerSetup::InitialState>,
      .column = InSetup<&HandlerSetup::Column>,
      .key_column = InSetup<&HandlerSetup::KeyColumn>,
      .require_clock = InSetup<&HandlerSetup::RequireClock>,
      .declare_state = InSetup<&HandlerSetup::DeclareState>,
      .declare_output = InSetup<&HandlerSetup::DeclareOutput>,
      .declare_output_like = InSetup<&HandlerSetup::DeclareOutputLike>,
      .read_info = InCall<&HandlerCalls::ReadInfo>,
      .current_key = InCall<&HandlerCalls::CurrentKey>,
      .read_time = InCall<&HandlerCalls::ReadTime>,
      .emit = InCall<&HandlerCalls::Emit>,
      .get = InCall<&HandlerCalls::Get>,
      .put = InCall<&HandlerCalls::Put>,
      .remove = InCall<&HandlerCalls::Remove>,
      .clear = InCall<&HandlerCalls::Clear>,
      .scan = InCall<&HandlerCalls::Scan>,
      .set_timer = InCall<&HandlerCalls::SetTimer>,
      .delete_timer = InCall<&HandlerCalls::DeleteTimer>,
      .list_timers = InCall<&HandlerCalls::ListTimers>,
      .edit = InCall<&HandlerCalls::Edit>,
      .emit_tombstone = InCall<&HandlerCalls::EmitTombstone>,
      .function_at = FunctionAt,
      .aggregate = Aggregate,
      .async_timeout = InSetup<&HandlerSetup::AsyncTimeout>,
      .for_row = InCall<&HandlerCalls::ForRow>,
  };
};

Result<std::unique_ptr<HandlerHost>> HandlerHost::Create(const TailraceHandlerType& table,
                                                         const FunctionTypes& functions,
                                                         const OperatorSpec& spec,
                                                         const OperatorInputs& inputs) {
  const TailraceHandlerType type = TRY(ReadHandlerTable(table));
  if (type.aggregate != nullptr)
    return Invalid("'{}' is an aggregate. List it under the `functions` of a `window`", type.name);
  if (spec.initial_state && type.on_initial_state == nullptr) {
    return Invalid(
        "the handler '{}' takes no initial state. Give it an {}, or remove `initial_state`",
        type.name, spec.is_python ? "on_initial_state" : "OnInitialState");
  }
  if (spec.inputs.back().is_broadcast && type.on_broadcast == nullptr) {
    return Invalid("the handler '{}' takes no broadcast input. Give it an {}, or give '{}' a `key`",
                   type.name, spec.is_python ? "on_broadcast" : "OnBroadcast",
                   spec.inputs.back().name);
  }
  if (type.on_block != nullptr && (!spec.IsKeyless() || spec.async)) {
    return Invalid("the handler '{}' takes blocks of rows. Remove the operator's `{}`", type.name,
                   spec.async ? "async" : "key");
  }
  std::unique_ptr<HandlerHost> host(new HandlerHost(table, type));
  for (const auto& [name, function] : functions)
    TRY(At("functions." + name, host->AddFunction(name, *function)));
  HandlerSetup setup(spec, inputs);
  host->setup_ = &setup;
  host->handler_ =
      type.create(&HostFunctions::kTable, reinterpret_cast<TailraceSession*>(host.get()));
  host->setup_ = nullptr;
  if (host->handler_ == nullptr) {
    // An index's params are settings of its table.
    std::string_view failure = host->failure_;
    constexpr std::string_view kParams = "params.";
    if (failure.starts_with(kParams)) failure.remove_prefix(kParams.size());
    if (!spec.indexed_sink.empty()) return Invalid("table.{}", failure);
    return Invalid("the handler '{}' cannot start: {}", type.name, host->failure_);
  }
  host->declared_ = TRY(setup.Finish());
  return host;
}

Status HandlerHost::AddFunction(const std::string& name, const TailraceHandlerType& table) {
  const TailraceHandlerType type = TRY(ReadHandlerTable(table));
  if (type.aggregate == nullptr)
    return Invalid("'{}' is a handler. Name a class that derives from Aggregate", type.name);
  HandlerHost& host = *functions_.emplace_back(name, new HandlerHost(table, type)).second;
  host.handler_ = type.create(&HostFunctions::kTable, reinterpret_cast<TailraceSession*>(&host));
  if (host.handler_ != nullptr) return {};
  return Invalid("the aggregate '{}' cannot start: {}", type.name, host.failure_);
}

void HandlerHost::BeginRun() {
  if (type_.begin_run != nullptr) type_.begin_run(handler_);
  for (const auto& function : functions_) function.second->BeginRun();
}

void HandlerHost::EndRun() {
  for (const auto& function : std::views::reverse(functions_)) function.second->EndRun();
  if (type_.end_run != nullptr) type_.end_run(handler_);
}

void HandlerHost::SleepInRun(Micros length) {
  EndRun();
  Sleep(length);
  BeginRun();
}

HandlerHost::~HandlerHost() {
  if (handler_ != nullptr && type_.destroy(handler_) < 0) {
    log::Warn("the handler '{}' failed as it closed: {}", type_.name, failure_);
  }
}

bool HandlerHost::OnRow(HandlerCalls& calls, const TailraceRow& row) {
  return Call(calls, "OnRow", type_.on_row, &row);
}

const TailraceRow* const* HandlerHost::PointersTo(std::span<const TailraceRow> rows) {
  row_pointers_.clear();
  for (const TailraceRow& row : rows) row_pointers_.push_back(&row);
  return row_pointers_.data();
}

bool HandlerHost::OnRows(HandlerCalls& calls, std::span<const TailraceRow> rows) {
  return Call(calls, "OnRows", type_.on_rows, PointersTo(rows), rows.size());
}

bool HandlerHost::OnBlock(HandlerCalls& calls, std::span<const TailraceRow> rows) {
  return Call(calls, "OnBlock", type_.on_block, PointersTo(rows), rows.size());
}

bool HandlerHost::OnInitialState(HandlerCalls& calls, const TailraceRow& row) {
  return Call(calls, "OnInitialState", type_.on_initial_state, &row);
}

bool HandlerHost::OnBroadcast(HandlerCalls& calls, const TailraceRow& row) {
  return Call(calls, "OnBroadcast", type_.on_broadcast, &row);
}

bool HandlerHost::OnTimer(HandlerCalls& calls, const StoredTimer& timer) {
  const TailraceTimer argument{timer.time, static_cast<int32_t>(timer.clock), BytesOf(timer.tag)};
  return Call(calls, "OnTimer", type_.on_timer, &argument);
}

}  // namespace tailrace
