#pragma once

#include <cstddef>

#include <rocksdb/options.h>

namespace tailrace {

/// How RocksDB is set up for a Store. Each file's checksum, taken as it is written, is a Checksum.
rocksdb::Options StoreOptionsFor(size_t memory_bytes);

/// For a file that is written outside the store with these options, and handed to it.
rocksdb::Options IngestedFileOptions(rocksdb::Options options);

}  // namespace tailrace
