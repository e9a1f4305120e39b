#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/row/schema.h"
#include "engine/spec/pipeline_spec.h"
#include "sdk/cpp/tailrace/abi.h"
#include "state/key_codec.h"
#include "state/layout.h"

namespace tailrace {

/// One of an operator's inputs, and where its rows have their key.
struct KeyedInput {
  std::string name;
  Schema schema;
  std::vector<size_t> key_fields;
  bool is_broadcast = false;
};

struct OperatorInputs {
  /// In the order of the spec's, and then the initial state if there is one.
  std::vector<KeyedInput> all;
  /// With the first input's names.
  KeyCodec key;

  /// The key that broadcast rows are handled under, and their maps stored under. It is all nulls.
  std::string BroadcastKey() const {
    std::string nulls(key.Columns().size(), '\0');
    return nulls;
  }
};

struct VariableDeclaration {
  std::string name;
  VariableKind kind;
  /// Empty unless it is a map.
  Schema map_key;
  Schema value;
  Micros ttl = 0;
  bool is_broadcast = false;

  bool operator==(const VariableDeclaration&) const = default;
};

struct OutputDeclaration {
  /// Empty for the main output.
  std::string name;
  Schema schema;
  /// Its first columns are the key's, which the host fills in. These are their indexes in the key.
  std::vector<size_t> key_columns;
  std::optional<size_t> time_field;
  /// The input whose rows it passes on whole, if it does.
  std::optional<size_t> like_input;

  bool operator==(const OutputDeclaration&) const = default;
};

struct Declarations {
  std::vector<VariableDeclaration> variables;
  std::vector<OutputDeclaration> outputs;

  bool operator==(const Declarations&) const = default;
};

/// Errors: kInvalid unless the operator's `time` allows timers on that clock of the ABI.
Result<TimerClock> ResolveClock(TimeMode mode, int32_t clock);

/// Answers a handler's constructor. The methods are those of TailraceHost.
class HandlerSetup {
 public:
  HandlerSetup(const OperatorSpec& spec, const OperatorInputs& inputs)
      : spec_(spec), inputs_(inputs) {}

  Result<int32_t> Param(TailraceBytes name, int32_t kind, TailraceParam* value);
  Result<int32_t> ParamAt(TailraceBytes name, int32_t index, int32_t kind, TailraceParam* value);
  Result<int32_t> InputAt(int32_t index, TailraceBytes* name) const;
  Result<int32_t> ColumnAt(int32_t input, int32_t index, TailraceColumn* column);
  Result<int32_t> Input(TailraceBytes name) const;
  Result<int32_t> InitialState(int32_t* input) const;
  Result<int32_t> AsyncTimeout(int64_t* timeout) const;
  Result<int32_t> Column(int32_t input, TailraceBytes name, TailraceBytes* type);
  Result<int32_t> KeyColumn(int32_t index, TailraceBytes* type);
  Result<int32_t> RequireClock(int32_t clock) const;
  Result<int32_t> DeclareState(int32_t kind, TailraceBytes name, TailraceBytes key_type,
                               TailraceBytes value_type, int64_t ttl);
  Result<int32_t> DeclareOutput(TailraceBytes name, TailraceBytes type);
  Result<int32_t> DeclareOutputLike(TailraceBytes name, int32_t input);

  /// After the constructor: checks what can only be checked now.
  Result<Declarations> Finish();

 private:
  Result<int32_t> AddOutput(OutputDeclaration output);
  Status CheckIsRead(const std::string& param) const;
  Status FindTimeFields(const std::string& column);

  const OperatorSpec& spec_;
  const OperatorInputs& inputs_;
  Declarations declared_;
  std::set<std::string> params_asked_for_;
  std::string type_text_;
};

}  // namespace tailrace
