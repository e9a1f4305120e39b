#pragma once

#include <cstring>
#include <span>

#include <tailrace/tailrace.h>

namespace tailrace::builtin {

/// Changes fields of someone else's tuple, in ways that leave its size as it is.
class SlotEditor {
 public:
  explicit SlotEditor(std::span<char> tuple) : tuple_(tuple) {}
  explicit SlotEditor(TupleWriter& writer)
      : tuple_(const_cast<char*>(writer.View().Encoded().data()), writer.View().Encoded().size()) {}

  /// The tuple has at least one field.
  static bool HasNulls(TupleView tuple) {
    size_t count = tuple.Count();
    const char* presence = tuple.Encoded().data() + OffsetOf(count);
    for (; count > 8; count -= 8) {
      if (*presence++ != '\xFF') return true;
    }
    return static_cast<uint8_t>(*presence) != (1U << count) - 1;
  }
  bool HasNulls() const { return HasNulls(View()); }

  TupleView View() const { return TupleView({tuple_.data(), tuple_.size()}); }

  /// For a field that is not null.
  void Replace(size_t field, int64_t value) { std::memcpy(Slot(field), &value, sizeof value); }
  /// For a field that has as many bytes.
  void ReplaceText(size_t field, std::string_view bytes) {
    const char* const stored = View().Text(field).data();
    if (stored != bytes.data())
      std::memmove(tuple_.data() + (stored - tuple_.data()), bytes.data(), bytes.size());
  }
  void SetInt(size_t field, int64_t value) {
    Replace(field, value);
    if (!View().IsNull(field)) return;
    char& presence = Slot(View().Count())[field / 8];
    presence = static_cast<char>(presence | (1 << (field % 8)));
  }

 private:
  static size_t OffsetOf(size_t field) { return sizeof(uint32_t) + (sizeof(int64_t) * field); }
  char* Slot(size_t field) { return tuple_.data() + OffsetOf(field); }

  std::span<char> tuple_;
};

}  // namespace tailrace::builtin
