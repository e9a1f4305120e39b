#pragma once

#include <map>
#include <memory>
#include <string>

#include "engine/handler/call_trace.h"
#include "engine/handler/handler_calls.h"
#include "engine/handler/handler_setup.h"

namespace tailrace {

/// One instance of a user's handler, behind the C ABI. Not thread-safe.
class HandlerHost {
 public:
  using FunctionTypes = std::map<std::string, const TailraceHandlerType*>;

  /// Runs the constructors of the operator's `functions`, and the handler's. Errors: kInvalid.
  static Result<std::unique_ptr<HandlerHost>> Create(const TailraceHandlerType& table,
                                                     const FunctionTypes& functions,
                                                     const OperatorSpec& spec,
                                                     const OperatorInputs& inputs);
  HandlerHost(const HandlerHost&) = delete;
  HandlerHost& operator=(const HandlerHost&) = delete;
  /// Closes the handler.
  ~HandlerHost();

  /// Brackets a series of callbacks that follow one another without a pause, so that a Python
  /// handler can keep the interpreter's lock across them. Runs do not nest.
  class Run {
   public:
    explicit Run(HandlerHost& host) : host_(host) { host_.BeginRun(); }
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    ~Run() { host_.EndRun(); }

   private:
    HandlerHost& host_;
  };

  /// Lets the other workers' handlers run while this one, which is in a Run, sleeps.
  void SleepInRun(Micros length);

  const Declarations& Declared() const { return declared_; }

  bool HasOnRows() const { return type_.on_rows != nullptr; }
  bool HasOnBlock() const { return type_.on_block != nullptr; }

  /// These return false if the handler threw, and Failure then says what.
  bool OnRow(HandlerCalls& calls, const TailraceRow& row);
  bool OnRows(HandlerCalls& calls, std::span<const TailraceRow> rows);
  bool OnBlock(HandlerCalls& calls, std::span<const TailraceRow> rows);
  bool OnInitialState(HandlerCalls& calls, const TailraceRow& row);
  bool OnBroadcast(HandlerCalls& calls, const TailraceRow& row);
  bool OnTimer(HandlerCalls& calls, const StoredTimer& timer);
  const std::string& Failure() const { return failure_; }
  CallTrace& Trace() { return trace_; }

 private:
  friend struct HostFunctions;

  HandlerHost(const TailraceHandlerType& own_table, const TailraceHandlerType& type)
      : own_table_(own_table), type_(type) {}

  Status AddFunction(const std::string& name, const TailraceHandlerType& table);
  void BeginRun();
  void EndRun();
  const TailraceRow* const* PointersTo(std::span<const TailraceRow> rows);

  template <class... Args>
  bool Call(HandlerCalls& calls, const char* name, int32_t (*callback)(void*, Args...),
            Args... args) {
    calls_ = &calls;
    trace_.Enter(name);
    const int32_t result = callback(handler_, args...);
    trace_.Leave();
    calls_ = nullptr;
    return result >= 0;
  }

  CallTrace trace_;
  /// The library's table. The host only hands it back, since it may be shorter than its type says.
  const TailraceHandlerType& own_table_;
  /// The copy that the host calls through.
  TailraceHandlerType type_;
  void* handler_ = nullptr;
  Declarations declared_;
  /// Each hosts an aggregate, and has its name.
  std::vector<std::pair<std::string, std::unique_ptr<HandlerHost>>> functions_;
  /// `setup_` is set during the handler's constructor, and `calls_` during a callback.
  HandlerSetup* setup_ = nullptr;
  HandlerCalls* calls_ = nullptr;
  std::vector<const TailraceRow*> row_pointers_;
  std::string refusal_;
  std::string failure_;
};

}  // namespace tailrace
