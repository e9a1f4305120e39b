#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "engine/handler/broadcast_maps.h"
#include "engine/handler/handler_setup.h"
#include "engine/spec/operator_time.h"
#include "state/keyed_state.h"

namespace tailrace {

/// A row that a handler has emitted. It is sent only if the call succeeds.
struct EmittedRow {
  size_t output = 0;
  Micros time = kNoTime;
  bool is_tombstone = false;
  /// The input row that it comes from. Null for a timer.
  const TailraceRow* cause = nullptr;
  /// It is in `buffer`, or is the call's own input.
  TupleView row;
  TupleWriter buffer;
};

/// Serves the calls that a handler makes during a callback, and buffers the rows that it emits. The
/// methods that return an int32_t implement those of TailraceHost. Not thread-safe.
class HandlerCalls {
 public:
  struct Parts {
    const OperatorSpec& spec;
    const OperatorInputs& inputs;
    const Declarations& declared;
    /// Null for a keyless operator's calls that are not on a worker's thread.
    KeyedState* state;
    const OperatorTime& time;
    /// By input: no row before this time can come. kNever for one without event time.
    const std::vector<Micros>& late_before;
    const TailraceInfo& info;
    /// Null if the operator has no broadcast input.
    const BroadcastMaps* broadcast;
  };
  struct TimerActivity {
    uint64_t set = 0;
    uint64_t deleted = 0;
  };

  explicit HandlerCalls(const Parts& parts);

  /// These start a callback, and their arguments must outlive it. For a callback on several
  /// rows, pass any one of them.
  void Begin(std::string_view key, const TailraceRow& row) {
    Reset(key);
    row_ = &row;
  }
  void Begin(std::string_view key, const StoredTimer& timer) {
    Reset(key);
    firing_ = &timer;
  }
  void BeginBlock(std::span<const TailraceRow> rows) {
    Reset({});
    block_ = rows;
  }
  std::span<const EmittedRow> Emitted() const { return {emitted_.data(), emitted_count_}; }
  /// What the calls since the last time have written to broadcast maps.
  std::vector<BroadcastChange> TakeBroadcastChanges() {
    return std::exchange(broadcast_changes_, {});
  }
  /// Returns the counts and resets them.
  TimerActivity TakeTimerActivity() { return std::exchange(timer_activity_, {}); }

  Result<int32_t> ReadInfo(const TailraceInfo** info) const;

  Result<int32_t> ForRow(int64_t index);
  Result<int32_t> CurrentKey(TailraceBytes* key);
  Result<int32_t> ReadTime(int32_t which, int64_t* time);
  Result<int32_t> Emit(int32_t output, TailraceBytes tuple) { return Add(output, tuple, false); }
  Result<int32_t> EmitTombstone(int32_t output, TailraceBytes tuple);
  Result<int32_t> Get(int32_t variable, TailraceBytes key, TailraceBytes* value);
  Result<int32_t> Put(int32_t variable, TailraceBytes key, TailraceBytes value);
  Result<int32_t> Edit(int32_t variable, TailraceBytes key, char** tuple, size_t* size);
  Result<int32_t> Remove(int32_t variable, TailraceBytes key);
  Result<int32_t> Clear(int32_t variable);
  Result<int32_t> Scan(int32_t variable, TailraceBytes after, TailraceItemVisitor visit,
                       void* user);
  Result<int32_t> SetTimer(const TailraceTimer* timer);
  Result<int32_t> DeleteTimer(const TailraceTimer* timer);
  Result<int32_t> ListTimers(TailraceTimerVisitor visit, void* user);

 private:
  /// The columns of an output that the handler fills.
  struct OwnColumns {
    /// Those that do not fill a slot.
    std::vector<uint32_t> in_heap;
    std::vector<uint32_t> texts;
    std::vector<uint32_t> nested;
  };

  void Reset(std::string_view key) {
    key_ = key;
    row_ = nullptr;
    firing_ = nullptr;
    decoded_key_.reset();
    emitted_count_ = 0;
  }
  bool IsInBroadcast() const { return row_ != nullptr && inputs_.all[row_->input].is_broadcast; }
  /// These two are for an operator with a broadcast input. The first says whether the read is one
  /// of this worker's copy.
  Result<bool> CheckRead(int32_t variable) const;
  Status NoteWrite(int32_t variable, std::string_view subkey,
                   std::optional<std::string_view> value);
  Status CheckHasKey() const;
  TupleView KeyTuple();
  Result<int32_t> Add(int32_t output, TailraceBytes tuple, bool is_tombstone);
  std::string_view Subkey(int32_t variable, TailraceBytes key);
  void EncodeSubkey(int32_t variable, std::string_view key);
  TupleView WithKey(size_t output, TupleView values, TupleWriter& row);
  static bool IsPlainlyValid(const OwnColumns& columns, TupleView values);
  static Status CheckOutputValues(const OutputDeclaration& output, TupleView values);
  Status CheckOutputTime(const OutputDeclaration& output, EmittedRow& emitted) const;

  const OperatorSpec& spec_;
  const OperatorInputs& inputs_;
  const Declarations& declared_;
  KeyedState* state_;
  const OperatorTime& time_;
  const std::vector<Micros>& late_before_;
  const TailraceInfo& info_;
  const BroadcastMaps* broadcast_;
  std::vector<BroadcastChange> broadcast_changes_;
  std::vector<KeyCodec> map_keys_;
  std::vector<OwnColumns> own_columns_;
  TimerActivity timer_activity_;

  std::string_view key_;
  const TailraceRow* row_ = nullptr;
  /// Empty unless the handler takes blocks.
  std::span<const TailraceRow> block_;
  /// The timer that is firing. It is already removed from the state, but ListTimers shows it until
  /// the handler deletes or replaces it.
  const StoredTimer* firing_ = nullptr;
  std::optional<TupleView> decoded_key_;
  /// Only the first `emitted_count_` are in use; the rest keep their buffers.
  std::vector<EmittedRow> emitted_;
  size_t emitted_count_ = 0;
  TupleWriter key_tuple_;
  TupleWriter map_key_tuple_;
  /// The map's key that was encoded last. A call often names it again, and so do the next calls.
  int32_t subkey_variable_ = -1;
  ByteBuffer map_key_;
  ByteBuffer subkey_;
  ByteBuffer scan_from_;
};

}  // namespace tailrace
