// Seeded rows, clock moves, commits and crashes, through the whole engine with a tiny cache,
// against plain containers.

#include <random>
#include <ranges>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <fmt/ranges.h>

#include "contract/scenario.h"

namespace tailrace::test {
namespace {

constexpr int64_t kTtlMs = 400;

struct Action {
  std::string word;
  std::string name;
  int64_t number;

  std::string Script() const {
    if (word == "set" || word == "append") return fmt::format("{}_{}", word, number);
    if (word == "put" || word == "timer") return fmt::format("{}_{}_{}", word, name, number);
    return word == "remove" || word == "cancel" ? fmt::format("{}_{}", word, name) : word;
  }
};

// What the handler `script` keeps for one key.
struct ScriptModel {
  struct Item {
    int64_t value;
    int64_t expiry;
  };
  std::vector<Item> value;
  std::vector<Item> list;
  std::map<std::string, Item> map;
  std::map<std::string, int64_t> timers;

  void Do(const Action& action, int64_t now) {
    const Item item{action.number, now + kTtlMs};
    if (action.word == "set") value = {item};
    if (action.word == "append") list.push_back(item);
    if (action.word == "put") map[action.name] = item;
    if (action.word == "remove") map.erase(action.name);
    if (action.word == "timer") timers[action.name] = now + action.number;
    if (action.word == "cancel") timers.erase(action.name);
    if (action.word == "clear") *this = {.timers = timers};
  }

  void Expire(int64_t now) {
    const auto is_over = [now](const Item& item) { return item.expiry <= now; };
    std::erase_if(value, is_over);
    std::erase_if(list, is_over);
    std::erase_if(map, [&](const auto& entry) { return is_over(entry.second); });
  }

  std::vector<std::string> TagsInOrder() const {
    auto tags = std::views::keys(timers) | std::ranges::to<std::vector>();
    std::ranges::stable_sort(tags, {}, [&](const std::string& tag) { return timers.at(tag); });
    return tags;
  }

  std::string Show(const std::string& key, std::string_view cause) const {
    const auto show_entry = [](const auto& entry) {
      return fmt::format("{}={}", entry.first, entry.second.value);
    };
    return fmt::format("({},{},{},[{}],[{}],[{}]) ", key, cause,
                       value.empty() ? "null" : std::to_string(value[0].value),
                       fmt::join(std::views::transform(list, &Item::value), ","),
                       fmt::join(std::views::transform(map, show_entry), ","),
                       fmt::join(TagsInOrder(), ","));
  }
};

class Campaign {
 public:
  explicit Campaign(unsigned seed) : random_(seed) {
    run_.spec.memory_bytes = 200 * kKiB;
    run_.spec.snapshot_interval = 300 * kMillisecond;
    run_.spec.retention = 0;
    run_.spec.sinks.push_back({"failed", "", {"op.failed"}});
    run_("restart");
  }

  void Step() {
    const int choice = Pick(100);
    if (choice < 70) {
      Send();
    } else if (choice < 92) {
      MoveClock();
    } else if (choice < 98) {
      Commit();
    } else {
      Crash();
    }
    // A batch also ends when its share of memory is full.
    if (run_.Metric("batches_total") != batches_) Commit();
  }

  int crashes = 0;
  int timers_fired = 0;

 private:
  struct SentRow {
    std::string key;
    std::vector<Action> actions;
  };

  int Pick(int count) { return static_cast<int>(random_() % count); }

  void Expect(const std::string& steps, std::string expected) {
    std::string found = run_(steps);
    // A failed call's letter names its row, and only its being there is checked.
    for (size_t at = found.find("({key"); at != std::string::npos; at = found.find("({key")) {
      found.replace(at, found.find("told to)", at) + 8 - at, "failed");
    }
    if (!expected.empty()) expected.pop_back();
    REQUIRE(Sorted(found) == Sorted(expected));
  }

  std::string Apply(const SentRow& row) {
    if (std::ranges::contains(row.actions, "throw", &Action::word)) return "failed ";
    ScriptModel& model = models_[row.key];
    for (const Action& action : row.actions) model.Do(action, now_);
    return model.Show(row.key, "row");
  }

  void Send() {
    constexpr std::array kWords = {"set",    "append", "append", "put",    "put",
                                   "remove", "timer",  "timer",  "cancel", "clear"};
    SentRow& row = open_.emplace_back(fmt::format("k{}", Pick(1 + Pick(60))));
    std::vector<std::string> script;
    for (int count = 1 + Pick(4); count > 0; --count) {
      const std::string word = Pick(40) == 0 ? "throw" : kWords.at(Pick(kWords.size()));
      script.push_back(
          row.actions.emplace_back(word, std::array{"a", "b", "clear"}.at(Pick(3)), 1 + Pick(600))
              .Script());
    }
    Expect(fmt::format("{}!{}", row.key, fmt::join(script, "_")), Apply(row));
  }

  void MoveClock() {
    now_ += Pick(40);
    std::string expected;
    for (auto& [key, model] : models_) {
      model.Expire(now_);
      for (const std::string& tag : model.TagsInOrder()) {
        if (model.timers.at(tag) > now_) break;
        model.Do({tag}, now_);
        expected += model.Show(key, "timer");
        model.timers.erase(tag);
        ++timers_fired;
      }
    }
    Expect(fmt::format("@{} idle", now_), expected);
  }

  void Commit() {
    Expect("close", "");
    size_t rows = 0;
    for (const auto& [key, model] : models_)
      rows += model.value.size() + model.map.size() + (model.list.empty() ? 0 : 1);
    REQUIRE(run_.Metric("operator_state_rows") == static_cast<double>(rows));
    batches_ = run_.Metric("batches_total");
    committed_ = models_;
    committed_at_ = now_;
    open_.clear();
  }

  // The clock goes back too, so that no timer competes with the rows that are read again.
  void Crash() {
    ++crashes;
    run_.spec.workers = 1 + Pick(3);
    if (Pick(2) == 0) run_.spec.state_dir = run_.folder / std::to_string(crashes);
    models_ = committed_;
    now_ = committed_at_;
    std::string expected;
    for (const SentRow& row : open_) expected += Apply(row);
    Expect(fmt::format("@{} restart idle", now_), expected);
    Commit();
  }

  std::mt19937 random_;
  Scenario run_{"script", {{"ttl", fmt::format("{}ms", kTtlMs)}}};
  int64_t now_ = 0;
  std::map<std::string, ScriptModel> models_;
  std::vector<SentRow> open_;
  std::map<std::string, ScriptModel> committed_;
  int64_t committed_at_ = 0;
  double batches_ = 0;
};

TEST_CASE("The engine agrees with a model through commits, snapshots, crashes and rescaling") {
  const unsigned seed = GENERATE(range(0U, 6U));
  CAPTURE(seed);
  Campaign campaign(seed);
  for (int step = 0; step < 1500; ++step) campaign.Step();
  CHECK(campaign.crashes > 10);
  CHECK(campaign.timers_fired > 100);
}

}  // namespace
}  // namespace tailrace::test
