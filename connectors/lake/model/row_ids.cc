#include "connectors/lake/model/row_ids.h"

#include <algorithm>

#include "common/ports/sealed_file.h"
#include "connectors/formats/parquet_column.h"
#include "connectors/formats/parquet_file.h"

namespace tailrace::lake {
namespace {

constexpr size_t kSeriesDigits = 16;
constexpr int kHexadecimal = 16;
constexpr std::string_view kRowIdsHeader = "tailrace row-ids 1\n";

constexpr std::string_view kDigits = "0123456789abcdef";

// std::from_chars takes several times as long, and this runs for each row of each file.
bool ParseHex(std::string_view digits, auto& number) {
  static constexpr auto kValues = [] {
    std::array<uint8_t, UINT8_MAX + 1> values{};
    values.fill(kHexadecimal);
    for (uint8_t value = 0; value < kHexadecimal; ++value) values[kDigits[value]] = value;
    return values;
  }();
  unsigned all = 0;
  for (const unsigned char digit : digits) {
    all |= kValues[digit];
    number = (number * kHexadecimal) + kValues[digit];
  }
  return all < kHexadecimal;
}

}  // namespace

std::optional<RowId> RowId::Parse(std::string_view text) {
  RowId id;
  if (text.size() != Digits().size() || !ParseHex(text.substr(0, kSeriesDigits), id.series) ||
      !ParseHex(text.substr(kSeriesDigits), id.index))
    return std::nullopt;
  return id;
}

RowId::Digits RowId::Text() const {
  Digits text{};
  uint64_t rest = index;
  for (size_t at = text.size(); at-- > 0; rest /= kHexadecimal) {
    if (at == kSeriesDigits - 1) rest = series;
    text[at] = kDigits[rest % kHexadecimal];
  }
  return text;
}

Result<RowIds> RowIds::OfFile(Storage& storage, const std::string& path) try {
  const auto file = TRY(OpenParquetFile(storage, path));
  ParquetColumn<parquet::ByteArrayType> column(*file, kRowIdColumn);
  RowIds ids;
  std::optional<RowId> last;
  Bitmap* of_series = nullptr;
  roaring::api::roaring_bulk_context_t place{};
  for (auto texts = column.Next(); !texts.empty(); texts = column.Next()) {
    for (const parquet::ByteArray text : texts) {
      const std::optional<RowId> id = RowId::Parse(std::string_view(text));
      if (!id || id <= last) return Damaged(path, "it lacks the ordered row ids of a keyed table");
      if (!last || id->series != last->series) {
        of_series = &ids.series_[id->series];
        place = {};
      }
      roaring_bitmap_add_bulk(&of_series->roaring, &place, id->index);
      last = id;
    }
  }
  for (auto& entry : ids.series_) {
    entry.second.runOptimize();
    entry.second.shrinkToFit();
  }
  return ids;
} catch (const parquet::ParquetException& error) {
  return Damaged(path, error.what());
}

std::string RowIds::Encode() const {
  std::string bytes(kRowIdsHeader);
  for (const auto& [series, indexes] : series_) {
    bytes.append(reinterpret_cast<const char*>(&series), sizeof series);
    AppendBitmap(indexes, bytes);
  }
  return bytes;
}

std::optional<RowIds> RowIds::Decode(std::string_view bytes) {
  if (!bytes.starts_with(kRowIdsHeader)) return std::nullopt;
  bytes.remove_prefix(kRowIdsHeader.size());
  RowIds ids;
  while (bytes.size() > sizeof(uint64_t)) {
    const auto series = LoadBytes<uint64_t>(bytes.begin());
    bytes.remove_prefix(sizeof series);
    std::optional<Bitmap> indexes = TakeBitmap(bytes);
    if (!indexes) return std::nullopt;
    ids.series_[series] = *std::move(indexes);
  }
  return bytes.empty() ? std::optional(std::move(ids)) : std::nullopt;
}

void RowIds::Add(const RowIds& more) {
  for (const auto& [series, indexes] : more.series_) series_[series] |= indexes;
}

void RowIds::AddAll(std::vector<RowId> more) {
  std::ranges::sort(more);
  RowIds sorted;
  for (const RowId id : more) sorted.Add(id);
  Add(sorted);
}

bool RowIds::Contains(RowId id) const {
  const auto found = series_.find(id.series);
  return found != series_.end() && found->second.contains(id.index);
}

int64_t RowIds::Count() const {
  uint64_t count = 0;
  for (const auto& entry : series_) count += entry.second.cardinality();
  return static_cast<int64_t>(count);
}

std::vector<RowId> RowIds::All() const {
  std::vector<RowId> all;
  for (const auto& [series, indexes] : series_) {
    for (const uint32_t index : indexes) all.push_back({series, index});
  }
  return all;
}

Bitmap RowIds::PositionsOf(const RowIds& some) const {
  Bitmap positions;
  uint64_t first = 0;
  for (const auto& [series, indexes] : series_) {
    const auto wanted = some.series_.find(series);
    if (wanted != some.series_.end()) {
      const std::vector<uint32_t> found = ValuesOf(indexes & wanted->second);
      // A rank counts the value itself.
      std::vector<uint64_t> ranks(found.size());
      indexes.rank_many(found.data(), found.data() + found.size(), ranks.data());
      for (const uint64_t rank : ranks) positions.add(first + rank - 1);
    }
    first += indexes.cardinality();
  }
  return positions;
}

RowIds RowIds::At(const Bitmap& positions) const {
  RowIds ids;
  auto position = positions.begin();
  uint64_t first = 0;
  for (const auto& [series, indexes] : series_) {
    const uint64_t end = first + indexes.cardinality();
    if (position != positions.end() && *position < end) {
      const std::vector<uint32_t> all = ValuesOf(indexes);
      Bitmap& found = ids.series_[series];
      for (; position != positions.end() && *position < end; ++position)
        found.add(all[*position - first]);
    }
    first = end;
  }
  return ids;
}

Result<const RowIds*> RowIdCache::Of(const std::string& path) {
  auto found = ids_.find(path);
  if (found == ids_.end()) found = ids_.emplace(path, TRY(RowIds::OfFile(storage_, path))).first;
  return &found->second;
}

}  // namespace tailrace::lake
