#include "engine/handler/handler_calls.h"

#include <algorithm>

#include "common/base/limits.h"
#include "common/base/utf8.h"
#include "common/row/short_bytes.h"
#include "common/row/text_values.h"
#include "engine/handler/abi_bytes.h"

namespace tailrace {
namespace {

// Describes what makes a value invalid, or returns null. Checking here fails the handler's call;
// otherwise a reader of the table or the JSON would fail, much later.
const char* WhyInvalid(TupleView tuple, size_t field, const Type& type) {
  if (tuple.IsNull(field)) return nullptr;
  if (type.kind == TypeKind::kString) {
    return IsUtf8(tuple.Text(field)) ? nullptr
                                     : "text that is not UTF-8. Use tailrace::Binary for bytes";
  }
  if (!type.IsNested()) return nullptr;
  const TupleView nested = tuple.Nested(field);
  for (size_t i = 0; i < nested.Count(); ++i) {
    if (type.kind == TypeKind::kMap && i % 2 == 0 && nested.IsNull(i))
      return "a map with a null key";
    if (const char* reason = WhyInvalid(nested, i, type.TypeAt(i))) return reason;
  }
  return nullptr;
}

[[gnu::cold, gnu::noinline]] std::unexpected<Error> TooLarge(std::string_view what, size_t size,
                                                             size_t limit) {
  return Invalid("{} of {} bytes is over the limit of {}. Make it smaller, or split it up", what,
                 size, limit);
}

}  // namespace

HandlerCalls::HandlerCalls(const Parts& parts)
    : spec_(parts.spec),
      inputs_(parts.inputs),
      declared_(parts.declared),
      state_(parts.state),
      time_(parts.time),
      late_before_(parts.late_before),
      info_(parts.info),
      broadcast_(parts.broadcast) {
  for (const VariableDeclaration& variable : declared_.variables) {
    map_keys_.push_back(KeyCodec::For(variable.map_key).value());
  }
  for (const OutputDeclaration& output : declared_.outputs) {
    OwnColumns& own = own_columns_.emplace_back();
    for (uint32_t i = 0;
         const Field& field : std::span(output.schema).subspan(output.key_columns.size())) {
      if (!field.type.FitsSlot()) own.in_heap.push_back(i);
      if (field.type.kind == TypeKind::kString) own.texts.push_back(i);
      if (field.type.IsNested()) own.nested.push_back(i);
      ++i;
    }
  }
}

[[gnu::noinline]] TupleView HandlerCalls::KeyTuple() {
  if (!decoded_key_) decoded_key_ = inputs_.key.Decode(key_, key_tuple_);
  return *decoded_key_;
}

[[gnu::noinline]] Status HandlerCalls::CheckHasKey() const {
  if (!IsInBroadcast()) return {};
  return Invalid(
      "a broadcast row belongs to no key, so its call has no output, timers or keyed state. Write "
      "to a broadcast map, and read that in the keys' own calls");
}

[[gnu::noinline]] Result<bool> HandlerCalls::CheckRead(int32_t variable) const {
  if (declared_.variables[variable].is_broadcast) return !IsInBroadcast();
  TRY(CheckHasKey());
  return false;
}

[[gnu::noinline]] Status HandlerCalls::NoteWrite(int32_t variable, std::string_view subkey,
                                                 std::optional<std::string_view> value) {
  if (TRY(CheckRead(variable))) {
    return Invalid("the broadcast map '{}' may be written only in {}",
                   declared_.variables[variable].name,
                   spec_.is_python ? "on_broadcast" : "OnBroadcast");
  }
  if (IsInBroadcast())
    broadcast_changes_.emplace_back(variable, std::string(subkey),
                                    std::optional<std::string>(value));
  return {};
}

std::string_view HandlerCalls::Subkey(int32_t variable, TailraceBytes key) {
  if (key.size == 0) return {};
  if (variable != subkey_variable_ || !SameBytes(ViewOf(key), map_key_.View()))
    EncodeSubkey(variable, ViewOf(key));
  return subkey_.View();
}

[[gnu::noinline]] void HandlerCalls::EncodeSubkey(int32_t variable, std::string_view key) {
  subkey_.Clear();
  map_keys_[variable].Encode(TupleView(key), subkey_);
  subkey_variable_ = variable;
  map_key_.Clear();
  map_key_.Append(key);
}

Result<int32_t> HandlerCalls::ReadInfo(const TailraceInfo** info) const {
  *info = &info_;
  return 0;
}

Result<int32_t> HandlerCalls::ForRow(int64_t index) {
  if (block_.empty()) return Invalid("only a handler that takes blocks may name a block's row");
  if (index < 0 || index >= std::ssize(block_))
    return Invalid("a block of {} rows has no row {}", block_.size(), index);
  row_ = &block_[index];
  return 0;
}

Result<int32_t> HandlerCalls::CurrentKey(TailraceBytes* key) {
  *key = BytesOf(KeyTuple().Encoded());
  return 0;
}

Result<int32_t> HandlerCalls::ReadTime(int32_t which, int64_t* time) {
  if (which == TAILRACE_NOW) {
    *time = state_ != nullptr ? state_->Now() : SystemNow();
  } else {
    *time = which == TAILRACE_WATERMARK ? time_.input.watermark : time_.input.late_before;
  }
  const auto input = static_cast<size_t>(which - TAILRACE_INPUT_LATE_BEFORE);
  if (input < late_before_.size() && late_before_[input] != kNever)
    *time = std::max(*time, late_before_[input]);
  return 0;
}

Result<int32_t> HandlerCalls::EmitTombstone(int32_t output, TailraceBytes tuple) {
  if (tuple.size > 0) return Add(output, tuple, true);
  if (broadcast_ != nullptr) TRY(CheckHasKey());
  const Schema& key = inputs_.key.Columns();
  if (key.empty()) return Invalid("the operator has no key to delete. Give the row to delete");
  // Add puts the key's columns in front. Those that the handler fills itself are set here.
  const OutputDeclaration& declared = declared_.outputs[output];
  const size_t in_front = declared.key_columns.size();
  TupleWriter values;
  values.Reset(declared.schema.size() - in_front);
  for (size_t i = 0; i < key.size(); ++i) {
    const size_t field = declared.like_input ? inputs_.all[*declared.like_input].key_fields[i]
                                             : TRY(FindColumn(declared.schema, key[i].name));
    if (field >= in_front) CopyField(KeyTuple(), i, key[i].type, values, field - in_front);
  }
  return Add(output, BytesOf(values.View().Encoded()), true);
}

[[gnu::flatten]] Result<int32_t> HandlerCalls::Add(int32_t output, TailraceBytes tuple,
                                                   bool is_tombstone) {
  if (row_ != nullptr && row_->input == std::ssize(spec_.inputs)) [[unlikely]] {
    return Invalid("OnInitialState may not emit. Set a timer that does");
  }
  if (row_ == nullptr && !block_.empty()) [[unlikely]] {
    return Invalid("an output row comes from one of the block's rows. Name that with {} first",
                   spec_.is_python ? "ctx.for_row" : "ctx.ForRow");
  }
  if (broadcast_ != nullptr) TRY(CheckHasKey());
  if (tuple.size > kLargestValue) return TooLarge("an output row", tuple.size, kLargestValue);
  const OutputDeclaration& declared = declared_.outputs[output];
  const TupleView values(ViewOf(tuple));
  if (values.Count() + declared.key_columns.size() != declared.schema.size()) [[unlikely]]
    return Invalid("an output row does not have the columns that were declared");
  const bool is_input = declared.like_input && row_ != nullptr && tuple.data == row_->tuple.data &&
                        std::cmp_equal(*declared.like_input, row_->input);
  if (!is_input && !IsPlainlyValid(own_columns_[output], values))
    TRY(CheckOutputValues(declared, values));
  if (emitted_count_ == emitted_.size()) [[unlikely]]
    emitted_.emplace_back();
  EmittedRow& emitted = emitted_[emitted_count_];
  emitted.output = output;
  emitted.cause = row_;
  emitted.time = kNoTime;
  emitted.is_tombstone = is_tombstone;
  emitted.row = is_input ? values : WithKey(output, values, emitted.buffer);
  if (declared.time_field) TRY(CheckOutputTime(declared, emitted));
  ++emitted_count_;
  return 0;
}

bool HandlerCalls::IsPlainlyValid(const OwnColumns& columns, TupleView values) {
  if (!columns.nested.empty()) return false;
  if (columns.texts.size() == columns.in_heap.size()) return IsAscii(values.Heap());
  return std::ranges::all_of(columns.texts, [&](uint32_t field) {
    return values.IsNull(field) || IsAscii(values.Text(field));
  });
}

TupleView HandlerCalls::WithKey(size_t output, TupleView values, TupleWriter& row) {
  const std::span<const Field> columns = declared_.outputs[output].schema;
  const std::span<const size_t> key_columns = declared_.outputs[output].key_columns;
  if (key_columns.empty()) return row.Assign(values);
  row.Reset(columns.size());
  const TupleView key = row_ != nullptr ? TupleView(ViewOf(row_->tuple)) : KeyTuple();
  for (size_t i = 0; i < key_columns.size(); ++i) {
    const size_t index = key_columns[i];
    CopyField(key, row_ != nullptr ? inputs_.all[row_->input].key_fields[index] : index,
              columns[i].type, row, i);
  }
  row.SetLast(values, own_columns_[output].in_heap);
  return row.View();
}

[[gnu::noinline]] Status HandlerCalls::CheckOutputValues(const OutputDeclaration& output,
                                                         TupleView values) {
  for (size_t i = output.key_columns.size(); i < output.schema.size(); ++i) {
    const auto& [name, type] = output.schema[i];
    if (const char* reason = WhyInvalid(values, i - output.key_columns.size(), type)) {
      return Invalid("the output column '{}' holds {}", name, reason);
    }
  }
  return {};
}

[[gnu::noinline]] Status HandlerCalls::CheckOutputTime(const OutputDeclaration& output,
                                                       EmittedRow& emitted) const {
  const size_t field = output.time_field.value_or(0);
  const std::string& name = output.schema[field].name;
  if (emitted.row.IsNull(field)) {
    // As from a source, a tombstone gets a time that is never late.
    if (emitted.is_tombstone) {
      emitted.time = time_.output.late_before;
      return {};
    }
    if (spec_.event_time && spec_.event_time->keep_nulls) return {};
    return Invalid("the output's event time '{}' is null (`event_time.nulls: keep` would take it)",
                   name);
  }
  emitted.time = emitted.row.Int(field);
  if (emitted.time >= time_.output.late_before) return {};
  return Invalid(
      "the output's event time '{}' is {}, but later operators were promised nothing before {}. "
      "Emit "
      "a later time, or raise the operator's `event_time.delay`",
      name, FormatTimestamp(emitted.time), FormatTimestamp(time_.output.late_before));
}

Result<int32_t> HandlerCalls::Get(int32_t variable, TailraceBytes key, TailraceBytes* value) {
  if (broadcast_ != nullptr && TRY(CheckRead(variable))) {
    const BroadcastMaps::Entries& entries = (*broadcast_)[variable];
    const auto entry = entries.find(Subkey(variable, key));
    if (entry != entries.end()) *value = BytesOf(entry->second);
    return entry != entries.end() ? 1 : 0;
  }
  const auto found = state_->GetVariables().Get(variable, Subkey(variable, key));
  if (!found) return 0;
  *value = BytesOf(*found);
  return 1;
}

Result<int32_t> HandlerCalls::Put(int32_t variable, TailraceBytes key, TailraceBytes value) {
  if (value.size > kLargestValue) return TooLarge("a state value", value.size, kLargestValue);
  if (key.size > kMaxKeySize) return TooLarge("a map's key", key.size, kMaxKeySize);
  if (broadcast_ != nullptr) TRY(NoteWrite(variable, Subkey(variable, key), ViewOf(value)));
  if (declared_.variables[variable].kind == VariableKind::kList) {
    state_->GetVariables().Append(variable, ViewOf(value));
  } else {
    state_->GetVariables().Put(variable, Subkey(variable, key), ViewOf(value));
  }
  return 0;
}

Result<int32_t> HandlerCalls::Edit(int32_t variable, TailraceBytes key, char** tuple,
                                   size_t* size) {
  if (declared_.variables[variable].kind == VariableKind::kList) [[unlikely]]
    return Invalid("a list cannot be edited in place");
  if (broadcast_ != nullptr && (declared_.variables[variable].is_broadcast || IsInBroadcast()))
    return Invalid("a broadcast row or map allows no edit in place");
  const std::span<char> found = state_->GetVariables().Edit(variable, Subkey(variable, key));
  if (found.empty()) return 0;
  *tuple = found.data();
  *size = found.size();
  return 1;
}

Result<int32_t> HandlerCalls::Remove(int32_t variable, TailraceBytes key) {
  if (broadcast_ != nullptr) TRY(NoteWrite(variable, Subkey(variable, key), std::nullopt));
  state_->GetVariables().Remove(variable, Subkey(variable, key));
  return 0;
}

Result<int32_t> HandlerCalls::Clear(int32_t variable) {
  if (broadcast_ != nullptr) TRY(NoteWrite(variable, {}, std::nullopt));
  state_->GetVariables().Clear(variable);
  return 0;
}

Result<int32_t> HandlerCalls::Scan(int32_t variable, TailraceBytes after, TailraceItemVisitor visit,
                                   void* user) {
  const bool is_map = declared_.variables[variable].kind == VariableKind::kMap;
  scan_from_.Clear();
  if (after.size > 0) {
    map_keys_[variable].Encode(TupleView(ViewOf(after)), scan_from_);
    // Appending a zero byte gives the smallest subkey after `after`.
    scan_from_.Append('\0');
  }
  const auto on_item = [&](std::string_view subkey, std::string_view value) {
    const TupleView key = is_map ? map_keys_[variable].Decode(subkey, map_key_tuple_) : TupleView();
    return visit(user, BytesOf(key.Encoded()), BytesOf(value)) != 0;
  };
  if (broadcast_ != nullptr && TRY(CheckRead(variable))) {
    const BroadcastMaps::Entries& entries = (*broadcast_)[variable];
    auto entry = entries.lower_bound(scan_from_.View());
    while (entry != entries.end() && on_item(entry->first, entry->second)) ++entry;
  } else {
    state_->GetVariables().Scan(variable, scan_from_.View(), on_item);
  }
  return 0;
}

Result<int32_t> HandlerCalls::SetTimer(const TailraceTimer* timer) {
  const std::string_view tag = ViewOf(timer->tag);
  if (broadcast_ != nullptr) TRY(CheckHasKey());
  if (tag.size() > kMaxKeySize) return TooLarge("a timer's tag", tag.size(), kMaxKeySize);
  state_->GetTimers().Set(TRY(ResolveClock(spec_.time, timer->clock)), timer->time, tag);
  if (firing_ != nullptr && !tag.empty() && firing_->tag == tag) firing_ = nullptr;
  ++timer_activity_.set;
  return 0;
}

Result<int32_t> HandlerCalls::DeleteTimer(const TailraceTimer* timer) {
  if (broadcast_ != nullptr) TRY(CheckHasKey());
  const TimerClock clock = TRY(ResolveClock(spec_.time, timer->clock));
  const std::string_view tag = ViewOf(timer->tag);
  if (tag.empty()) {
    state_->GetTimers().Delete(clock, timer->time);
  } else {
    state_->GetTimers().DeleteTagged(tag);
  }
  if (firing_ != nullptr && firing_->tag == tag &&
      (!tag.empty() || (firing_->clock == clock && firing_->time == timer->time))) {
    firing_ = nullptr;
  }
  ++timer_activity_.deleted;
  return 0;
}

Result<int32_t> HandlerCalls::ListTimers(TailraceTimerVisitor visit, void* user) {
  if (broadcast_ != nullptr) TRY(CheckHasKey());
  if (state_ == nullptr) return 0;
  std::vector<StoredTimer> timers = state_->GetTimers().List();
  if (firing_ != nullptr && !std::ranges::binary_search(timers, *firing_)) {
    timers.insert(std::ranges::lower_bound(timers, *firing_), *firing_);
  }
  for (const StoredTimer& stored : timers) {
    const TailraceTimer timer{stored.time, static_cast<int32_t>(stored.clock), BytesOf(stored.tag)};
    if (visit(user, &timer) == 0) break;
  }
  return 0;
}

}  // namespace tailrace
