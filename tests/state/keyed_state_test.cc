// Runs seeded steps against KeyedState on RocksDB and against plain containers, which must agree.

#include "state/keyed_state.h"

#include <map>
#include <random>
#include <set>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/generators/catch_generators_range.hpp>

#include "common/base/hash.h"
#include "common/base/scratch_folder.h"
#include "common/base/units.h"
#include "state/changelog_replay.h"
#include "support/state_rig.h"

namespace tailrace::test {
namespace {

constexpr std::array kClocks = {TimerClock::kProcessing, TimerClock::kEvent};

struct KeyModel {
  struct Item {
    std::string value;
    Micros expiry;
  };
  std::array<std::map<std::string, Item>, 6> variables;
  std::set<StoredTimer> timers;
};

class Rig {
 public:
  Rig(unsigned seed, size_t memory_bytes) : random_(seed), memory_bytes_(memory_bytes) {
    Restart();
  }

  void Step() {
    clock_.now += Pick(3);
    const unsigned choice = Pick(100);
    if (choice < 80) return Call();
    if (choice < 86) return FireTimers(kClocks.at(Pick(2)));
    if (choice < 90) return Sweep();
    if (choice < 99) return MoveBatchOn();
    if (Pick(4) == 0) Restart();
  }

  size_t fired = 0;
  size_t expired = 0;

 private:
  using Model = std::map<std::string, KeyModel>;
  enum class Phase : uint8_t { kReleased, kFrozen, kCommitted, kApplied };

  unsigned Pick(unsigned count) { return random_() % count; }

  // What was not committed is lost, and the changelog brings the store up to the rest.
  void Restart() {
    state_.reset();
    ChangelogReplay replay(*store_, Pick(2) == 0 ? 0 : kMiB);
    for (Changelog& changelog : std::exchange(unstored_, {}))
      Must(replay.Add(std::move(changelog), {}));
    Must(replay.Finish({}));
    state_ = std::make_unique<KeyedState>(*store_, clock_,
                                          KeyedStateOptions{layout_, 0, 1, memory_bytes_});
    rows_ = committed_rows_;
    model_ = committed_model_;
    phase_ = Phase::kReleased;
  }

  void MoveBatchOn() {
    if (phase_ == Phase::kReleased) {
      writes_back_ = Pick(3) == 0;
      frozen_ = state_->Freeze(writes_back_);
      frozen_model_ = model_;
      for (const auto& [space, gained] : state_->GetVariables().TakeRowsGained())
        rows_[space] += gained;
      REQUIRE(rows_ == RowsOfModel());
      phase_ = Phase::kFrozen;
    } else if (phase_ == Phase::kFrozen) {
      if (!frozen_.logged.Empty()) unstored_.push_back(ChangelogOf(frozen_));
      committed_model_ = frozen_model_;
      committed_rows_ = rows_;
      phase_ = writes_back_ ? Phase::kCommitted : Phase::kApplied;
    } else if (phase_ == Phase::kCommitted) {
      Must(store_->Apply(std::array{frozen_.written_back.View()}, {}));
      unstored_.clear();
      phase_ = Phase::kApplied;
    } else {
      state_->Release();
      phase_ = Phase::kReleased;
    }
  }

  StateRows RowsOfModel() const {
    StateRows rows;
    for (size_t i = 0; i < layout_.variables.size(); ++i) {
      int64_t& count = rows[layout_.variables[i].space];
      for (const auto& entry : model_) {
        const int64_t items = std::ssize(entry.second.variables.at(i));
        count +=
            layout_.variables[i].kind == VariableKind::kList ? std::min<int64_t>(items, 1) : items;
      }
    }
    return rows;
  }

  void Call() {
    const std::string key = KeyNumbered(Pick(1 + Pick(20)));
    KeyModel changed = model_[key];
    if (Pick(2) == 0) {
      const std::string other = KeyNumbered(Pick(20));
      state_->Prefetch(
          std::array<HashedKey, 3>{{{other, Hash(other)}, {key, Hash(key)}, {other, Hash(other)}}});
    }
    state_->Begin(key, Hash(key));
    for (unsigned actions = 1 + Pick(5); actions > 0; --actions) {
      if (Pick(3) == 0) {
        UseTimers(changed.timers);
      } else {
        const size_t variable = Pick(6);
        UseVariable(variable, changed.variables.at(variable));
      }
    }
    if (Pick(6) == 0) return state_->Rollback();
    state_->Commit();
    model_[key] = std::move(changed);
  }

  void Write(size_t variable, const std::string& subkey,
             std::map<std::string, KeyModel::Item>& items) {
    const VariableLayout& layout = layout_.variables[variable];
    const KeyModel::Item item{std::string(Pick(60), 'v') + std::to_string(++writes_),
                              layout.ttl == 0 ? kNever : clock_.now + layout.ttl};
    if (layout.kind == VariableKind::kList) {
      state_->GetVariables().Append(variable, item.value);
      items[fmt::format("{:09}", writes_)] = item;
    } else {
      state_->GetVariables().Put(variable, subkey, item.value);
      items[subkey] = item;
    }
  }

  void UseVariable(size_t variable, std::map<std::string, KeyModel::Item>& items) {
    Variables& variables = state_->GetVariables();
    const VariableKind kind = layout_.variables[variable].kind;
    const std::string subkey =
        kind == VariableKind::kMap ? std::to_string(Pick(Pick(4) == 0 ? 600 : 12)) : "";
    const unsigned choice = Pick(200);
    if (choice < 80) return Write(variable, subkey, items);
    if (choice == 80 && kind != VariableKind::kValue) {
      // More than the cache keeps of one collection.
      for (int i = 0; i < 600; ++i) Write(variable, std::to_string(i), items);
    } else if (choice < 84 && kind == VariableKind::kMap) {
      // A run of tombstones, as a queue leaves.
      auto item = items.lower_bound(std::to_string(Pick(600)));
      for (int i = 0; i < 100 && item != items.end(); ++i, item = items.erase(item))
        variables.Remove(variable, item->first);
    } else if (choice < 90) {
      variables.Clear(variable);
      items.clear();
    } else if (choice < 110 && kind != VariableKind::kList) {
      variables.Remove(variable, subkey);
      items.erase(subkey);
    } else if (choice < 130 && kind != VariableKind::kList) {
      Edit(variable, subkey, items);
    } else if (kind == VariableKind::kValue || (choice < 160 && kind == VariableKind::kMap)) {
      const bool is_live = items.contains(subkey) && items[subkey].expiry > clock_.now;
      REQUIRE(variables.Get(variable, subkey).value_or("absent") ==
              (is_live ? items[subkey].value : "absent"));
    } else {
      Scan(variable, subkey, items);
    }
  }

  void Edit(size_t variable, const std::string& subkey,
            std::map<std::string, KeyModel::Item>& items) {
    const std::span<char> bytes = state_->GetVariables().Edit(variable, subkey);
    const bool is_live = items.contains(subkey) && items[subkey].expiry > clock_.now;
    REQUIRE(std::string(bytes.begin(), bytes.end()) == (is_live ? items[subkey].value : ""));
    if (!is_live) return;
    bytes.front() = items[subkey].value.front() = static_cast<char>('a' + Pick(20));
    if (const Micros ttl = layout_.variables[variable].ttl) items[subkey].expiry = clock_.now + ttl;
  }

  void Scan(size_t variable, const std::string& subkey,
            std::map<std::string, KeyModel::Item>& items) {
    std::vector<std::string> expected;
    for (auto item = items.lower_bound(subkey); item != items.end(); ++item) {
      if (item->second.expiry > clock_.now) expected.push_back(item->second.value);
    }
    std::vector<std::string> found;
    size_t removed = state_->GetVariables().Scan(variable, subkey,
                                                 [&](std::string_view, std::string_view value) {
                                                   found.emplace_back(value);
                                                   return true;
                                                 });
    REQUIRE(found == expected);
    std::erase_if(items, [&](const auto& item) {
      const bool is_removed =
          removed > 0 && item.first >= subkey && item.second.expiry <= clock_.now;
      removed -= is_removed ? 1 : 0;
      return is_removed;
    });
    REQUIRE(removed == 0);
  }

  void UseTimers(std::set<StoredTimer>& timers) {
    Timers& real = state_->GetTimers();
    StoredTimer timer{kClocks.at(Pick(2)), clock_.now - 20 + Pick(400),
                      std::array{"", "", "a", "b"}.at(Pick(4))};
    const auto has_tag = [&](const StoredTimer& other) {
      return !timer.tag.empty() && other.tag == timer.tag;
    };
    const unsigned choice = Pick(100);
    if (choice < 55) {
      real.Set(timer.clock, timer.time, timer.tag);
      std::erase_if(timers, has_tag);
      timers.insert(timer);
    } else if (choice == 55 && Pick(10) == 0) {
      for (timer.tag = ""; timers.size() < 600; timers.insert(timer))
        real.Set(timer.clock, ++timer.time, "");
    } else if (choice < 70 && !timer.tag.empty()) {
      real.DeleteTagged(timer.tag);
      std::erase_if(timers, has_tag);
    } else if (choice < 85) {
      if (!timers.empty() && Pick(4) > 0) timer = *std::next(timers.begin(), Pick(timers.size()));
      real.Delete(timer.clock, timer.time);
      timers.erase({timer.clock, timer.time, ""});
    } else {
      REQUIRE(real.List() == std::vector(timers.begin(), timers.end()));
    }
  }

  Micros EarliestTimer(TimerClock clock) const {
    Micros earliest = kNever;
    for (const auto& [key, model] : model_) {
      const auto first = model.timers.lower_bound({clock, kNoTime, ""});
      if (first != model.timers.end() && first->clock == clock)
        earliest = std::min(earliest, first->time);
    }
    return earliest;
  }

  void ClearKey(KeyModel& model) {
    for (size_t variable = 0; variable < model.variables.size(); ++variable)
      state_->GetVariables().Clear(variable);
    for (const StoredTimer& timer : model.timers) {
      timer.tag.empty() ? state_->GetTimers().Delete(timer.clock, timer.time)
                        : state_->GetTimers().DeleteTagged(timer.tag);
    }
    model = {};
  }

  void FireTimers(TimerClock clock) {
    std::string key;
    while (state_->GetTimers().NextTime(clock) <= clock_.now) {
      const std::optional<StoredTimer> timer = state_->GetTimers().TakeNext(clock, clock_.now, key);
      if (!timer) continue;
      REQUIRE(timer->time == EarliestTimer(clock));
      REQUIRE(model_[key].timers.erase(*timer) == 1);
      ++fired;
      state_->Begin(key, Hash(key));
      if (Pick(16) == 0) ClearKey(model_[key]);
      state_->Commit();
      state_->DiscardIfEmptied();
    }
    REQUIRE(EarliestTimer(clock) >= state_->GetTimers().NextTime(clock));
  }

  void Sweep() {
    size_t expected = 0;
    for (auto& [key, model] : model_) {
      for (auto& items : model.variables) {
        expected += std::erase_if(
            items, [&](const auto& item) { return item.second.expiry <= clock_.now; });
      }
    }
    REQUIRE(state_->Sweep(clock_.now, SIZE_MAX) == expected);
    expired += expected;
  }

  std::mt19937 random_;
  size_t memory_bytes_;
  StateLayout layout_ = Layout();
  ScratchFolder folder_;
  std::unique_ptr<Store> store_ = Must(Store::Open(folder_ / "db", 16 * kMiB));
  ManualClock clock_;
  std::unique_ptr<KeyedState> state_;
  StateRows rows_;
  StateRows committed_rows_;
  int writes_ = 0;
  Phase phase_ = Phase::kReleased;
  bool writes_back_ = false;
  FrozenState frozen_;
  std::vector<Changelog> unstored_;
  Model model_;
  Model frozen_model_;
  Model committed_model_;
};

TEST_CASE("Keyed state agrees with a model through rollbacks, batches, eviction and crashes") {
  const size_t memory_bytes = GENERATE(size_t{1}, 20 * kKiB, 64 * kMiB);
  const unsigned seed = GENERATE(range(0U, 4U));
  CAPTURE(memory_bytes, seed);
  Rig rig(seed, memory_bytes);
  for (int step = 0; step < 4000; ++step) rig.Step();
  CHECK(rig.fired > 500);
  CHECK(rig.expired > 500);
}

}  // namespace
}  // namespace tailrace::test
