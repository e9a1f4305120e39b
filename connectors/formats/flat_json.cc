#include "connectors/formats/flat_json.h"

#include <algorithm>

namespace tailrace {
namespace {

constexpr size_t kMostFlatFields = 1024;

// The shape is learned anew if more than one record in this many misses it.
constexpr size_t kWeightOfMiss = 16;
constexpr size_t kMostPatience = 65536;

}  // namespace

using json_scan::Equal;
using json_scan::kVectorSize;
using json_scan::SkipSpace;
using json_scan::SkipString;
using json_scan::SkipValue;
using json_scan::VectorAt;

bool FlatJson::KeyPrefix::IsAt(const char* at) const {
  const auto equal = [&](size_t offset) -> uint64_t {
    return Equal(VectorAt(at + offset), VectorAt(&bytes[offset])) << offset;
  };
  const uint64_t unmatched = mask & ~equal(0);
  return unmatched == 0 || (unmatched & ~equal(kVectorSize)) == 0;
}

[[gnu::noinline]] bool FlatJson::CachePrefix(const char* at, const char* end, size_t field_index) {
  const char* start = at;
  const auto take = [&](char expected) {
    at = SkipSpace(at, end);
    if (at >= end) return false;
    return *at++ == expected;
  };
  if (field_index == kMostFlatFields || !take(field_index == 0 ? '{' : ',') || !take('"'))
    return false;
  const char* key_start = at;
  at = SkipString(at, end);
  if (at == nullptr) return false;
  const std::string_view key(key_start, at - 1);
  const auto wanted = std::ranges::find(columns_, key, &FlatColumn::Key);
  if (wanted == columns_.end() && root_->is_watched && !root_->passed_over.contains(key))
    return false;
  if (!take(':')) return false;

  prefixes_.resize(std::max(prefixes_.size(), field_index + 2));
  KeyPrefix& prefix =
      prefixes_[field_index] = {.size = static_cast<uint32_t>(SkipSpace(at, end) - start)};
  if (wanted != columns_.end()) prefix.column = &*wanted;
  if (prefix.size > prefix.bytes.size()) return true;
  std::copy_n(start, prefix.size, prefix.bytes.begin());
  prefix.mask = (uint64_t{1} << prefix.size) - 1;
  return true;
}

bool FlatJson::Read(std::string_view record, TupleWriter& row) {
  had_shape_ = shape_.Read(record, row) == record.end() && !record.empty();
  if (!had_shape_) return ReadUnmatched(record, row);
  misses_ -= misses_ > 0 ? 1 : 0;
  return true;
}

[[gnu::noinline, gnu::flatten]] bool FlatJson::ReadUnmatched(std::string_view record,
                                                             TupleWriter& row) {
  row.Reset(row.View().Count());
  bool fits = true;
  const bool is_flat = ForEachField(record, [&](const JsonShape::Field& field) {
    if (field.column != nullptr) fits &= field.column->Set(field.kind, field.text, row);
  });
  if (!is_flat || !fits) return false;
  misses_ += kWeightOfMiss;
  if (misses_ >= patience_) LearnShape(record);
  return true;
}

// Each time, it waits twice as long as before, since some streams have no one shape.
[[gnu::noinline]] void FlatJson::LearnShape(std::string_view record) {
  std::vector<JsonShape::Field> fields;
  ForEachField(record, [&](const JsonShape::Field& field) { fields.push_back(field); });
  shape_.Learn(record, fields);
  misses_ = 0;
  patience_ = std::min(2 * patience_, kMostPatience);
}

// Returns whether the whole record is flat and valid.
bool FlatJson::ForEachField(std::string_view record, const auto& visit) {
  const char* at = record.begin();
  const char* const end = record.end();
  for (const KeyPrefix* prefix = prefixes_.data();; ++prefix) {
    if (!prefix->IsAt(at) || at[prefix->size] == ' ') [[unlikely]] {
      const size_t field_index = prefix - prefixes_.data();
      const char* last = *at == '}' ? at : SkipSpace(at, end);
      if (field_index > 0 && last < end && *last == '}') return SkipSpace(last + 1, end) == end;
      if (!CachePrefix(at, end, field_index)) return false;
      prefix = &prefixes_[field_index];
    }
    const char* value = at + prefix->size;
    if (value >= end) return false;

    FlatKind kind{};
    at = SkipValue(value, end, kind);
    if (at == nullptr || at >= end) return false;
    visit(JsonShape::Field{prefix->column, kind, {value, at}});
  }
}

}  // namespace tailrace
