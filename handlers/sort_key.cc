#include "handlers/sort_key.h"

#include <bit>
#include <format>

namespace tailrace::builtin {
namespace {

constexpr uint64_t kSignBit = uint64_t{1} << 63;

void AppendWord(uint64_t word, std::string& bytes) {
  const uint64_t high_first = std::byteswap(word);
  bytes.append(reinterpret_cast<const char*>(&high_first), sizeof high_first);
}

}  // namespace

void AppendSortable(sql::Datum value, sql::Kind kind, std::string& bytes) {
  if (kind == sql::Kind::kReal) {
    // Adding zero makes one value of both zeros.
    const auto bits = std::bit_cast<uint64_t>(value.Real() + 0.0);
    const uint64_t sortable = (bits & kSignBit) == 0 ? bits | kSignBit : ~bits;
    AppendWord(std::isnan(value.Real()) ? UINT64_MAX : sortable, bytes);
  } else if (kind == sql::Kind::kDecimal) {
    AppendWord(static_cast<uint64_t>(value.Unscaled() >> 64) ^ kSignBit, bytes);
    AppendWord(static_cast<uint64_t>(value.Unscaled()), bytes);
  } else if (sql::FillsSlot(kind)) {
    AppendWord(static_cast<uint64_t>(value.Int()) ^ kSignBit, bytes);
  } else {
    for (const char byte : value.Text()) {
      bytes += byte;
      if (byte == 0) bytes += '\1';
    }
    bytes.append(2, 0);
  }
}

SortKey::SortKey(std::string text, sql::Scope& scope) {
  for (const auto& [syntax, is_descending] : sql::ParseSortList(std::move(text))) {
    const ColumnType& type = parts_.emplace_back(scope.Bind(syntax), is_descending).first.type;
    if (type.GetKind() == sql::Kind::kNested)
      throw HandlerError(std::format("values of {} have no order", type.Name()));
    if (parts_.back().first.is_literal)
      throw HandlerError("a constant orders nothing. Name a column");
    spelling_ += std::format("{} {} {} {};", syntax.Spelling(), is_descending,
                             static_cast<int>(type.GetKind()), type.Scale());
  }
}

void SortKey::Append(TupleView row, std::string& bytes) const {
  for (const auto& [part, is_descending] : parts_) {
    const sql::Datum value = part(row);
    bytes += value.IsNull() ? '\1' : '\0';
    const size_t start = bytes.size();
    if (!value.IsNull()) AppendSortable(value, part.GetKind(), bytes);
    for (size_t i = start; is_descending && i < bytes.size(); ++i)
      bytes[i] = static_cast<char>(~bytes[i]);
  }
}

}  // namespace tailrace::builtin
