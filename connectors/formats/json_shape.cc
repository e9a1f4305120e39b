#include "connectors/formats/json_shape.h"

#include <algorithm>

namespace tailrace {
namespace {

// From here to the end of ASCII, any byte but a backslash may stand in a string.
constexpr char kAfterQuote = '"' + 1;

// Empty for a value whose validity takes more than a range for each byte.
std::string LikenessOf(const JsonShape::Field& field) {
  std::string likeness(field.text);
  if (field.kind == FlatKind::kBool) return likeness;
  const bool is_plain = field.kind == FlatKind::kString
                            ? std::ranges::all_of(likeness, [](char byte) { return byte >= ' '; })
                            : field.kind == FlatKind::kInteger && !likeness.starts_with('-');
  std::ranges::replace_if(likeness, [](char byte) { return byte >= kAfterQuote; }, '.');
  return is_plain ? likeness : "";
}

}  // namespace

void JsonShape::Run::Add(char least, char most) {
  const size_t at = size++ % json_scan::kVectorSize;
  if (at == 0) chunks.emplace_back().range.fill(UINT8_MAX);
  chunks.back().least.at(at) = least;
  chunks.back().range.at(at) = most - least;
}

void JsonShape::Run::AddExactly(std::string_view bytes) {
  for (const char byte : bytes) Add(byte, byte);
}

void JsonShape::Run::AddLike(const Field& field) {
  const size_t length = field.text.size();
  if (field.column != nullptr && field.text != "null")
    values.push_back({*field.column, field.kind, size, static_cast<uint32_t>(length)});
  if (field.kind == FlatKind::kBool) return AddExactly(field.text);
  if (field.kind == FlatKind::kInteger) {
    for (size_t i = 0; i < length; ++i) Add(i == 0 && length > 1 ? '1' : '0', '9');
    return;
  }
  for (const char byte : field.text)
    byte < kAfterQuote ? Add(byte, byte) : Add(kAfterQuote, '\x7F');
}

void JsonShape::Learn(std::string_view record, std::span<const Field> fields) {
  const bool is_comparable = seen_.size() == fields.size();
  if (!is_comparable) seen_.assign(fields.size(), {});
  runs_.assign(1, {});
  const char* at = record.begin();
  for (size_t i = 0; i < fields.size(); ++i) {
    std::string likeness = LikenessOf(fields[i]);
    Seen& seen = seen_[i];
    seen.varies |= likeness.empty() || (is_comparable && likeness != seen.likeness);
    seen.likeness = std::move(likeness);
    runs_.back().AddExactly({at, fields[i].text.begin()});
    at = fields[i].text.end();
    if (seen.varies) {
      runs_.back().next_column = fields[i].column;
      runs_.emplace_back();
    } else {
      runs_.back().AddLike(fields[i]);
    }
  }
  runs_.back().AddExactly({at, record.end()});
  runs_.back().is_last = true;
}

// NOLINTBEGIN(portability-simd-intrinsics)
bool JsonShape::Run::IsAt(const char* at) const {
  const auto load = [](const std::array<uint8_t, 16>& aligned) {
    return _mm_load_si128(reinterpret_cast<const __m128i*>(aligned.data()));
  };
  __m128i faults = _mm_setzero_si128();
  // A run is never empty.
  const Chunk* chunk = chunks.data();
  do {
    const __m128i bytes = json_scan::VectorAt(at);
    const __m128i excess =
        _mm_subs_epu8(_mm_sub_epi8(bytes, load(chunk->least)), load(chunk->range));
    // One that lies beyond the run only sends the record the slower way.
    const __m128i backslashes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'));
    faults = _mm_or_si128(faults, _mm_or_si128(excess, backslashes));
    at += json_scan::kVectorSize;
  } while (++chunk != chunks.data() + chunks.size());
  return json_scan::Equal(faults, '\0') == UINT16_MAX;
}
// NOLINTEND(portability-simd-intrinsics)

[[gnu::noinline, gnu::flatten]] const char* JsonShape::Read(std::string_view text,
                                                            TupleWriter& row) const {
  const char* at = text.begin();
  const char* const end = text.end();
  for (const Run& run : runs_) {
    const char* value = at + run.size;
    if (value > end || !run.IsAt(at)) return nullptr;
    for (const FixedValue& fixed : run.values) {
      if (!fixed.column.Set(fixed.kind, {at + fixed.offset, fixed.size}, row)) return nullptr;
    }
    if (run.is_last) return value;
    FlatKind kind{};
    at = json_scan::SkipValue(value, end, kind);
    if (at == nullptr || at >= end) return nullptr;
    if (run.next_column != nullptr && !run.next_column->Set(kind, {value, at}, row)) return nullptr;
  }
  return nullptr;
}

}  // namespace tailrace
