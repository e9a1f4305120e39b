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

// Items mostly come at the tail and go at the head. Some come back, and some go out of turn.
class MostlyQueue {
 public:
  explicit MostlyQueue(unsigned seed) : seed_(seed), random_(seed) {}

  void Step() {
    const size_t draw = random_() % 1000;
    if (draw < 300) {
      both_.Set(Subkey(tail_ += 2), true);
    } else if (draw < 800 + (seed_ * 5) && head_ <= tail_) {
      seed_ % 2 == 1 && draw % 4 == 0 ? both_.Erase(Subkey(head_))
                                      : both_.Set(Subkey(head_), false);
      ++head_;
    } else if (draw < 960) {
      both_.Erase(NearAnEnd());
    } else if (draw < 999) {
      const std::string revived = Before(head_ + 35);
      both_.Set(revived, true);
      both_.CheckScan("");
      both_.Set(revived, false);
    } else {
      both_.EraseTombstones();
    }
    both_.CheckScan(random_() % 3 == 0 ? NearAnEnd() : "");
  }

 private:
  static std::string Subkey(size_t number) { return fmt::format("{:06}", number); }
  std::string Before(size_t at) { return Subkey(at - std::min<size_t>(at, random_() % 70)); }
  std::string NearAnEnd() { return Before(5 + (random_() % 2 == 0 ? head_ : tail_)); }

  unsigned seed_;
  std::mt19937 random_;
  ModelledCollection both_;
  size_t head_ = 0;
  size_t tail_ = 0;
};

TEST_CASE("A collection that is mostly a queue agrees with a map, across many leaves") {
  for (const unsigned seed : std::views::iota(0U, 20U)) {
    CAPTURE(seed);
    MostlyQueue queue(seed);
    for (int step = 0; step < 4000; ++step) queue.Step();
  }
}

}  // namespace
}  // namespace tailrace::test
