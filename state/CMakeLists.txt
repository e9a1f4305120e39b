tailrace_library(state
  SOURCES
    change_order.cc due_queue.cc expiry_index.cc key_cache.cc key_codec.cc keyed_state.cc snapshot.cc
    store.cc store_options.cc timers.cc variables.cc
  PUBLIC tailrace_common Boost::headers
  PRIVATE RocksDB::rocksdb-shared)
