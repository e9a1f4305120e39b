#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <roaring/roaring.hh>

namespace tailrace::lake {

using Bitmap = roaring::Roaring;

/// The positions of a data file's deleted rows. It never changes, so copies are cheap.
class DeletedRows {
 public:
  DeletedRows() = default;
  explicit DeletedRows(Bitmap positions);

  const Bitmap& Positions() const;
  int64_t Count() const { return count_; }
  bool Empty() const { return count_ == 0; }

  bool operator==(const DeletedRows& other) const {
    return count_ == other.count_ && Positions() == other.Positions();
  }

 private:
  std::shared_ptr<const Bitmap> positions_;
  int64_t count_ = 0;
};

/// In ascending order.
std::vector<uint32_t> ValuesOf(const Bitmap& bitmap);

/// Roaring's portable encoding.
void AppendBitmap(const Bitmap& bitmap, std::string& out);
/// Empty if `bytes` do not start with a valid one.
std::optional<Bitmap> TakeBitmap(std::string_view& bytes);

// Delta and Iceberg encode a deletion vector alike. Its data is a magic number and the bitmap. In a
// file it is a blob: the data's size, the data, and its CRC-32.

/// What a blob has beside its data.
constexpr size_t kVectorFrameBytes = 8;

std::string EncodeVectorBlob(const DeletedRows& deleted);
/// These two are empty for bytes that are damaged, or have a position beyond 32 bits.
std::optional<Bitmap> DecodeVectorBlob(std::string_view blob);
std::optional<Bitmap> DecodeVectorData(std::string_view data);

}  // namespace tailrace::lake
