#include "state/manifest_check.h"

#include <cstdint>
#include <fstream>

#include "common/base/units.h"
#include "common/row/tuple.h"

namespace tailrace {

// RocksDB's log format: in each block, records of `u32 checksum | u16 size | u8 type | bytes`.
bool HasForeignManifestRecord(const std::string& folder) {
  constexpr size_t kBlockSize = 32 * kKiB;
  constexpr size_t kSizeAt = 4;
  constexpr size_t kTypeAt = 6;
  constexpr size_t kHeaderSize = 7;
  constexpr uint8_t kLastPlainType = 4;
  std::string name;
  if (!(std::ifstream(folder + "/CURRENT") >> name)) return false;
  std::ifstream manifest(folder + "/" + name, std::ios::binary);
  std::string block(kBlockSize, '\0');
  while (const size_t size = manifest.read(block.data(), kBlockSize).gcount()) {
    for (size_t at = 0; at + kHeaderSize <= size;
         at += kHeaderSize + LoadBytes<uint16_t>(&block[at + kSizeAt])) {
      if (static_cast<uint8_t>(block[at + kTypeAt]) > kLastPlainType) return true;
    }
  }
  return false;
}

}  // namespace tailrace
