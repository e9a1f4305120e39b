#include "state/collection.h"

#include <map>
#include <random>
#include <ranges>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>

namespace tailrace::test {
namespace {

// A collection beside a map from its subkeys to whether they are present.
struct ModelledCollection {
  Collection real;
  std::map<std::string, bool> model;

  void Set(const std::string& subkey, bool present) {
    real.items.Touch(subkey, [](Item&) {}).present = model[subkey] = present;
    if (present) real.NotePresent(subkey);
  }
  void Erase(const std::string& subkey) {
    if (model.erase(subkey) > 0) real.items.Erase(real.items.LowerBound(subkey));
  }
  void EraseTombstones() {
    real.items.EraseIf([](const Item& item) { return !item.cell.present; });
    std::erase_if(model, [](const auto& item) { return !item.second; });
  }

  void CheckScan(const std::string& from) {
    constexpr size_t kItems = 3;
    std::vector<std::string> found;
    real.ScanCached(from, [&](std::string_view subkey, std::string_view) {
      found.emplace_back(subkey);
      return found.size() < kItems;
    });
    const auto expected = std::ranges::subrange(model.lower_bound(from), model.end()) |
                          std::views::filter([](const auto& item) { return item.second; }) |
                          std::views::keys | std::views::take(kItems);
    REQUIRE(found == std::ranges::to<std::vector>(auto(expected)));
  }
};

TEST_CASE("A collection that is mostly a queue agrees with a map, across many leaves") {
  for (const unsigned seed : std::views::iota(0U, 20U)) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    ModelledCollection both;
    size_t head = 0;
    size_t tail = 0;
    const auto subkey = [](size_t number) { return fmt::format("{:06}", number); };
    const auto near = [&](size_t at) { return subkey(at - std::min<size_t>(at, random() % 70)); };
    for (int step = 0; step < 4000; ++step) {
      const size_t draw = random() % 1000;
      if (draw < 300) {
        both.Set(subkey(tail += 2), true);
      } else if (draw < 800 + (seed * 5) && head <= tail) {
        seed % 2 == 1 && draw % 4 == 0 ? both.Erase(subkey(head)) : both.Set(subkey(head), false);
        ++head;
      } else if (draw < 960) {
        both.Erase(near(draw % 2 == 0 ? head + 5 : tail));
      } else if (draw < 999) {
        const std::string revived = near(head + 35);
        both.Set(revived, true);
        both.CheckScan("");
        both.Set(revived, false);
      } else {
        both.EraseTombstones();
      }
      both.CheckScan(step % 3 == 0 ? near(draw % 2 == 0 ? head : tail + 5) : "");
    }
  }
}

}  // namespace
}  // namespace tailrace::test
