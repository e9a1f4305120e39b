#pragma once

#include "engine/flow/channel.h"
#include "engine/handler/abi_bytes.h"

namespace tailrace {

inline TailraceRow AbiRowOf(const KeyedRow& row) {
  return {BytesOf(row.row.Encoded()), row.header.info.time, row.header.input,
          row.header.info.is_tombstone ? 1 : 0};
}

}  // namespace tailrace
