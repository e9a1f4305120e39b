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
  if (FlatValue kept{}; json_scan::Keep(field.wanted, field.kind, field.text, &kept) != &kept) {
    values.push_back({kept.wanted, kept.kind,
                      static_cast<uint32_t>(size + (kept.text.begin() - field.text.begin())),
                      static_cast<uint32_t>(kept.text.size())});
  }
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
      runs_.back().next_wanted = fields[i].wanted;
      runs_.emplace_back();
    } else {
      runs_.back().AddLike(fields[i]);
    }
  }
  runs_.back().AddExactly({at, record.end()});
}

// NOLINTBEGIN(portability-simd-intrinsics)
bool JsonShape::Run::IsAt(const char* at) const {
  const auto load = [](const std::array<uint8_t, 16>& aligned) {
    return _mm_load_si128(reinterpret_cast<const __m128i*>(aligned.data()));
  };
  __m128i faults = _mm_setzero_si128();
  for (const Chunk& chunk : chunks) {
    const __m128i bytes = json_scan::VectorAt(at);
    const __m128i excess = _mm_subs_epu8(_mm_sub_epi8(bytes, load(chunk.least)), load(chunk.range));
    // One that lies beyond the run only sends the record the slower way.
    const __m128i backslashes = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'));
    faults = _mm_or_si128(faults, _mm_or_si128(excess, backslashes));
    at += json_scan::kVectorSize;
  }
  return json_scan::Equal(faults, '\0') == UINT16_MAX;
}
// NOLINTEND(portability-simd-intrinsics)

[[gnu::flatten]] FlatValue* JsonShape::Match(std::string_view record, FlatValue* out) const {
  const char* at = record.begin();
  const char* const end = record.end();
  for (const Run& run : runs_) {
    if (run.size > end - at || !run.IsAt(at)) return nullptr;
    for (const FixedValue& value : run.values)
      *out++ = {value.wanted, value.kind, {at + value.offset, value.size}};
    const char* value = at + run.size;
    if (&run == &runs_.back()) return value == end ? out : nullptr;
    FlatKind kind{};
    at = json_scan::SkipValue(value, end, kind);
    if (at == nullptr || at >= end) return nullptr;
    out = json_scan::Keep(run.next_wanted, kind, {value, at}, out);
  }
  return nullptr;
}

}  // namespace tailrace
