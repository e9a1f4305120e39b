#pragma once

#include <algorithm>
#include <array>
#include <iterator>
#include <memory>
#include <ranges>
#include <string_view>

#include <boost/container/small_vector.hpp>
#include <boost/container/vector.hpp>

#include "common/row/short_bytes.h"
#include "state/cell.h"

namespace tailrace {

struct Item {
  explicit Item(std::string_view bytes) : subkey(bytes) {}

  InlineBytes<20> subkey;
  Cell cell;
};

/// Items in subkey order, as a list of sorted leaves. Most keys have only a few items, which share
/// one leaf and can be prefetched together. A large collection has many leaves, so that an insert
/// moves few items. Any insert or erase invalidates all pointers and positions.
class SortedItems {
 public:
  /// The position of an item, or the end.
  struct Position {
    size_t leaf;
    size_t index;

    auto operator<=>(const Position&) const = default;
  };

  // Most calls are for the item of the call before, for the one after it, or for one at an end.
  [[gnu::always_inline]] Position LowerBound(std::string_view subkey) {
    if (IsEmpty()) return {0, 0};
    const Position hint = LastFound();
    const Items& items = LeafAt(hint.leaf).items;
    const std::strong_ordering order = CompareBytes(items[hint.index].subkey.View(), subkey);
    if (std::is_eq(order) || (std::is_gt(order) && hint == Position{0, 0})) return hint;
    if (std::is_gt(order)) return SearchBefore(hint, subkey);
    if (hint.leaf == later_.size() && hint.index + 1 == items.size())
      return {hint.leaf, items.size()};
    return SearchAfter(hint, subkey);
  }

  /// No item before this position is present, so a queue's head is found at once.
  Position AbsentUntil() const { return absent_until_.Get(); }
  void NoteAbsentUntil(Position position) { absent_until_ = last_found_ = Hint(position); }

  /// Null at the end.
  Item* At(Position position) {
    Items& items = LeafAt(position.leaf).items;
    return position.index < items.size() ? &items[position.index] : nullptr;
  }
  /// Null unless the item there has this subkey.
  Item* At(Position position, std::string_view subkey) {
    Item* item = At(position);
    return item != nullptr && SameBytes(item->subkey.View(), subkey) ? item : nullptr;
  }
  Position After(Position position) {
    const bool ends_leaf =
        position.leaf < later_.size() && position.index + 1 == LeafAt(position.leaf).items.size();
    return ends_leaf ? Position{position.leaf + 1, 0} : Position{position.leaf, position.index + 1};
  }

  /// The cell of `subkey`. If there is none, it adds an unknown one and calls `added`. Only a cell
  /// that comes from here may be made present.
  Cell& Touch(std::string_view subkey, const auto& added) {
    Position position = LowerBound(subkey);
    Item* item = At(position, subkey);
    if (item == nullptr) {
      if (LeafAt(position.leaf).items.size() == kLeafSize) position = Split(position);
      item = &LeafAt(position.leaf).Insert(position.index, subkey);
      added(*item);
    }
    if (position < AbsentUntil()) absent_until_ = Hint(position);
    LeafAt(position.leaf).is_touched = true;
    return item->cell;
  }

  /// Touches the item at `position` if it has this subkey, and otherwise returns null. The position
  /// may be out of range.
  Cell* TouchAt(Position position, std::string_view subkey) {
    Item* item = position.leaf <= later_.size() ? At(position, subkey) : nullptr;
    if (item == nullptr) return nullptr;
    LeafAt(position.leaf).is_touched = true;
    return &item->cell;
  }

  void Erase(Position position) {
    Items& items = LeafAt(position.leaf).items;
    items.erase(items.nth(position.index));
    if (position < AbsentUntil() || (position == AbsentUntil() && At(position) == nullptr))
      absent_until_ = {};
    if (items.empty() && !later_.empty()) DropLeaf(position.leaf);
  }

  /// Calls `is_unwanted` once for each item, in order. It may change the item's cell.
  void EraseIf(const auto& is_unwanted) {
    absent_until_ = {};
    ForEachLeaf([&](Leaf& leaf) { leaf.EraseIf(is_unwanted); });
    if (!later_.empty()) DropEmptyLeaves();
  }

  /// The same, but it passes over the leaves that Touch has not reached since the last call. So a
  /// batch that changes few items of a large collection costs little.
  void EraseTouchedIf(const auto& is_unwanted) {
    absent_until_ = {};
    ForEachLeaf([&](Leaf& leaf) {
      if (std::exchange(leaf.is_touched, false)) leaf.EraseIf(is_unwanted);
    });
    if (!later_.empty()) DropEmptyLeaves();
  }

  void ForEach(const auto& visit) {
    ForEachLeaf([&](Leaf& leaf) { std::ranges::for_each(leaf.items, visit); });
  }

  bool IsEmpty() const { return first_.items.empty(); }

  [[gnu::always_inline]] void Prefetch() {
    constexpr size_t kMaxItems = 12;
    constexpr size_t kItemsAtHint = 4;
    const Items& items = first_.items;
    if (items.capacity() == 1 && later_.empty()) return;
    // With the place for one more.
    const size_t count = items.size() + 1;
    if (count <= kMaxItems && later_.empty())
      return PrefetchBytes(items.data(), count * sizeof(Item));
    PrefetchBytes(items.data(), sizeof(Item));
    PrefetchBytes(At(LastFound()), kItemsAtHint * sizeof(Item));
  }

  [[gnu::always_inline]] void Prefetch(Position position) {
    if (const Item* item = position.leaf <= later_.size() ? At(position) : nullptr)
      PrefetchBytes(item, sizeof(Item));
  }

 private:
  // No powers of two: the same item of each key would then fall into one set of the CPU's cache.
  static constexpr std::array<size_t, 6> kCapacities = {2, 4, 7, 14, 28, 56};
  static constexpr size_t kLeafSize = kCapacities.back();
  using SmallSizes = boost::container::stored_size<uint32_t>;
  using Items =
      boost::container::small_vector<Item, 1, void,
                                     boost::container::small_vector_options_t<SmallSizes>>;

  /// A position in half the room.
  struct Hint {
    Hint() = default;
    explicit Hint(Position position) : leaf(position.leaf), index(position.index) {}
    Position Get() const { return {leaf, index}; }

    uint32_t leaf = 0;
    uint32_t index = 0;
  };

  struct Leaf {
    Items items;
    bool is_touched = false;

    Item& Insert(size_t index, std::string_view subkey) {
      if (items.size() == items.capacity())
        items.reserve(*std::ranges::upper_bound(kCapacities, items.size()));
      return index == items.size() ? items.emplace_back(subkey)
                                   : *items.emplace(items.nth(index), subkey);
    }

    void EraseIf(const auto& is_unwanted) {
      size_t kept = 0;
      for (Item& item : items) {
        if (is_unwanted(item)) continue;
        if (&item != &items[kept]) items[kept] = std::move(item);
        ++kept;
      }
      if (kept == items.size()) return;
      items.erase(items.nth(kept), items.end());
      if (items.capacity() > (2 * kept) + 4) items.shrink_to_fit();
    }
  };

  Leaf& LeafAt(size_t leaf) { return leaf == 0 ? first_ : *later_[leaf - 1]; }

  // There must be an item.
  Position LastFound() {
    const size_t leaf = std::min<size_t>(last_found_.leaf, later_.size());
    return {leaf, std::min<size_t>(last_found_.index, LeafAt(leaf).items.size() - 1)};
  }

  static bool IsBefore(const Item& item, std::string_view subkey) {
    return CompareBytes(item.subkey.View(), subkey) < 0;
  }

  // What these two find at an end leaves the hint alone. In time order, new items come at the end
  // while the hint follows the oldest.
  [[gnu::noinline, gnu::flatten]] Position SearchBefore(Position hint, std::string_view subkey) {
    if (!IsBefore(first_.items.front(), subkey)) return {0, 0};
    if (hint.index > 0 && IsBefore(LeafAt(hint.leaf).items[hint.index - 1], subkey)) return hint;
    return Search(subkey);
  }
  [[gnu::noinline, gnu::flatten]] Position SearchAfter(Position hint, std::string_view subkey) {
    if (const Position next = After(hint); !IsBefore(*At(next), subkey)) {
      last_found_ = Hint(next);
      return next;
    }
    const Items& last = LeafAt(later_.size()).items;
    const std::strong_ordering order = CompareBytes(last.back().subkey.View(), subkey);
    if (std::is_gt(order)) return Search(subkey);
    return {later_.size(), last.size() - (std::is_eq(order) ? 1 : 0)};
  }

  // For a subkey that is not after the last item's.
  [[gnu::noinline, gnu::flatten]] Position Search(std::string_view subkey) {
    const auto is_before = [&](const Item& item) { return IsBefore(item, subkey); };
    const auto ends_before = [&](size_t leaf) { return is_before(LeafAt(leaf).items.back()); };
    // The leaf is in [low, high]. It is often near the last one, so the steps from there double.
    size_t low = LastFound().leaf;
    size_t high = low;
    size_t step = 1;
    if (ends_before(high)) {
      do {
        low = std::exchange(high, std::min<size_t>(high + step, later_.size())) + 1;
        step *= 2;
      } while (ends_before(high));
    } else {
      for (; low > 0 && !ends_before(low - 1); step *= 2) {
        high = low - 1;
        low -= std::min(step, low);
      }
    }
    const size_t leaf = *std::ranges::partition_point(std::views::iota(low, high), ends_before);
    const Items& items = LeafAt(leaf).items;
    const Item* found = std::partition_point(items.data(), items.data() + items.size(), is_before);
    last_found_ = Hint({leaf, static_cast<size_t>(found - items.data())});
    return last_found_.Get();
  }

  void ForEachLeaf(const auto& visit) {
    visit(first_);
    for (const std::unique_ptr<Leaf>& leaf : later_) visit(*leaf);
  }

  [[gnu::noinline]] void DropEmptyLeaves() {
    const auto is_empty = [](const std::unique_ptr<Leaf>& leaf) { return leaf->items.empty(); };
    later_.erase(std::ranges::remove_if(later_, is_empty).begin(), later_.end());
    if (first_.items.empty() && !later_.empty()) DropLeaf(0);
  }

  [[gnu::noinline]] void DropLeaf(size_t leaf) {
    if (leaf == 0) first_ = std::move(*later_.front());
    later_.erase(later_.nth(std::max<size_t>(leaf, 1) - 1));
  }

  // Splits a full leaf, and returns the new position for the insert. An insert at the leaf's end
  // starts an empty leaf instead of halving it, so that a list that only grows has full leaves.
  [[gnu::noinline]] Position Split(Position position) {
    if (position.leaf <= absent_until_.leaf) absent_until_ = {};
    const size_t kept = position.index == kLeafSize ? kLeafSize : kLeafSize / 2;
    Items& full = LeafAt(position.leaf).items;
    const bool is_touched = LeafAt(position.leaf).is_touched;
    Items rest(std::make_move_iterator(full.nth(kept)), std::make_move_iterator(full.end()));
    full.erase(full.nth(kept), full.end());
    later_.insert(later_.nth(position.leaf), std::make_unique<Leaf>(std::move(rest), is_touched));
    return position.index < kept ? position : Position{position.leaf + 1, position.index - kept};
  }

  /// It may be empty only if it is the only leaf.
  Leaf first_;
  boost::container::vector<std::unique_ptr<Leaf>, void,
                           boost::container::vector_options_t<SmallSizes>>
      later_;
  /// It may be out of range.
  Hint last_found_;
  Hint absent_until_;
};

}  // namespace tailrace
