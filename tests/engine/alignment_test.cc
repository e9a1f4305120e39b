#include <catch2/catch_test_macros.hpp>

#include "engine/flow/source_gates.h"

namespace tailrace::test {
namespace {

struct Replay {
  std::vector<Partition> partitions;
  Alignment alignment{10};

  std::vector<Micros> Limits(bool was_early = false) {
    std::vector<Partition*> all;
    all.reserve(partitions.size());
    for (Partition& partition : partitions) all.push_back(&partition);
    alignment.Align(all, was_early);
    std::vector<Micros> limits;
    limits.reserve(all.size());
    for (const Partition* partition : all) limits.push_back(partition->pause_after);
    return limits;
  }
};

Partition At(Micros newest, PartitionPhase phase = PartitionPhase::kBehind) {
  return {{.newest_time = newest}, phase};
}

TEST_CASE("A partition may lead the slowest other one that has a backlog, and no more") {
  using Limits = std::vector<Micros>;
  CHECK(Replay{{At(100)}}.Limits() == Limits{kNever});
  CHECK(Replay{{At(500), At(100), At(300)}}.Limits() == Limits{110, 310, 110});
  CHECK(Replay{{At(kNoTime), At(100)}}.Limits() == Limits{110, kNoTime});
  CHECK(Replay{{At(500, PartitionPhase::kCaughtUp), At(100)}}.Limits() == Limits{110, kNever});
  // Waiting for these would gain nothing.
  CHECK(Replay{{At(500), At(1, PartitionPhase::kCaughtUp), At(1, PartitionPhase::kUnknown)}}
            .Limits()[0] == kNever);
}

TEST_CASE("The lead follows the event time that a batch gets through") {
  Replay replay{{At(0), At(1'000'000)}};
  CHECK(replay.Limits()[1] == 10);
  replay.partitions[0].newest_time = 1000;
  CHECK(replay.Limits()[1] == 3000);
  CHECK(replay.Limits(true)[1] == 3000);
  CHECK(replay.Limits()[1] == 2000);
}

}  // namespace
}  // namespace tailrace::test
