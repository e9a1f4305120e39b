#pragma once

// A shuffle takes the rows of one operator's input to the shards that have their keys. Each shard
// both sends and receives. It numbers its rows for each receiver, and the receiver counts those
// that it has taken, so a row that is sent twice is taken once.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/ports/marker.h"
#include "engine/spec/operator_time.h"

namespace tailrace {

inline std::string OperatorOfShuffle(const std::string& name) {
  return name.substr(0, name.find('.'));
}

/// The event time of one shard's partitions of a source.
struct SourceShare {
  Offer offer;
  /// The newest time of the slowest partition with a backlog. kNever if none has one.
  Micros backlog_time = kNever;
  Micros newest_time = kNoTime;

  bool operator==(const SourceShare&) const = default;
};

/// A shuffle's barrier: what a sender tells every receiver after a batch's rows. It is sent only if
/// it has changed.
struct ShuffleMark {
  /// Counts the sender's marks, from 1.
  int64_t number = 0;
  /// For the rows that follow.
  TimeBounds time;
  /// Whether the sources before the shuffle have caught up once in the sender's run. A receiver
  /// does not store this, since each run loads anew.
  bool has_loaded = false;
  /// The sender has just started, and needs to hear the same of the others.
  bool wants_answer = false;
  /// By source that gives the rows their event time.
  std::map<std::string, SourceShare> sources;

  bool operator==(const ShuffleMark&) const = default;
};

struct Received {
  int64_t rows = 0;
  ShuffleMark mark;

  bool operator==(const Received&) const = default;
};

/// One shard's end of a shuffle.
struct ShuffleProgress {
  /// How often it has started over, because it was dropped.
  int64_t restarts = 0;
  /// By receiver. Like `received`, it is empty until the shuffle has run.
  std::vector<int64_t> sent_rows;
  int64_t sent_marks = 0;
  /// By sender.
  std::vector<Received> received;

  bool operator==(const ShuffleProgress&) const = default;
};

/// By name.
using ShufflesProgress = std::map<std::string, ShuffleProgress>;

}  // namespace tailrace
