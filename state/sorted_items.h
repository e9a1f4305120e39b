#pragma once

#include <algorithm>
#include <iterator>
#include <memory>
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
  };

  // Most calls are for the item of the call before, or for a new last one.
  [[gnu::always_inline]] Position LowerBound(std::string_view subkey) {
    if (!later_.empty()) [[unlikely]]
      return Search(subkey);
    const Items& items = first_.items;
    if (items.empty()) return {0, 0};
    const size_t hint = std::min<size_t>(first_.last_found, items.size() - 1);
    const std::strong_ordering order = CompareBytes(items[hint].subkey.View(), subkey);
    if (std::is_eq(order) || (std::is_gt(order) && hint == 0)) return {0, hint};
    if (std::is_lt(order) && hint + 1 == items.size()) return {0, hint + 1};
    return Search(subkey);
  }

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

  /// The cell of `subkey`. If there is none, it adds an unknown one and calls `added`.
  Cell& Touch(std::string_view subkey, const auto& added) {
    Position position = LowerBound(subkey);
    Item* item = At(position, subkey);
    if (item == nullptr) {
      if (LeafAt(position.leaf).items.size() == kLeafSize) position = Split(position);
      item = &LeafAt(position.leaf).Insert(position.index, subkey);
      added(*item);
    }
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
    if (items.empty() && !later_.empty()) DropLeaf(position.leaf);
  }

  /// Calls `is_unwanted` once for each item, in order. It may change the item's cell.
  void EraseIf(const auto& is_unwanted) {
    ForEachLeaf([&](Leaf& leaf) { leaf.EraseIf(is_unwanted); });
    if (!later_.empty()) DropEmptyLeaves();
  }

  /// The same, but it passes over the leaves that Touch has not reached since the last call. So a
  /// batch that changes few items of a large collection costs little.
  void EraseTouchedIf(const auto& is_unwanted) {
    ForEachLeaf([&](Leaf& leaf) {
      if (std::exchange(leaf.is_touched, false)) leaf.EraseIf(is_unwanted);
    });
    if (!later_.empty()) DropEmptyLeaves();
  }

  void ForEach(const auto& visit) {
    ForEachLeaf([&](Leaf& leaf) { std::ranges::for_each(leaf.items, visit); });
  }

  bool IsEmpty() const { return first_.items.empty(); }

  [[gnu::always_inline]] void Prefetch() const {
    constexpr size_t kMaxItems = 12;
    const Items& items = first_.items;
    if (items.capacity() == 1) return;
    // With the place for one more.
    const size_t count = items.size() + 1;
    if (count <= kMaxItems) return PrefetchBytes(items.data(), count * sizeof(Item));
    PrefetchBytes(items.data(), sizeof(Item));
    PrefetchBytes(items.data() + std::min<size_t>(first_.last_found, count - 2), 2 * sizeof(Item));
  }

  [[gnu::always_inline]] void Prefetch(Position position) {
    if (const Item* item = position.leaf <= later_.size() ? At(position) : nullptr)
      PrefetchBytes(item, sizeof(Item));
  }

 private:
  static constexpr size_t kLeafSize = 64;
  using SmallSizes = boost::container::stored_size<uint32_t>;
  using Items =
      boost::container::small_vector<Item, 1, void,
                                     boost::container::small_vector_options_t<SmallSizes>>;

  struct Leaf {
    Items items;
    bool is_touched = false;
    /// Only a hint: it may be out of range.
    uint8_t last_found = 0;

    Item& Insert(size_t index, std::string_view subkey) {
      last_found = index;
      if (items.size() == items.capacity()) items.reserve(2 * items.size());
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

  [[gnu::noinline, gnu::flatten]] Position Search(std::string_view subkey) {
    const auto is_before = [&](const Item& item) {
      return CompareBytes(item.subkey.View(), subkey) < 0;
    };
    // In time order, scans start at the first item and new items come after the last.
    if (subkey.empty()) return {0, 0};
    if (const Items& last = LeafAt(later_.size()).items; is_before(last.back()))
      return {later_.size(), last.size()};
    size_t leaf = 0;
    if (!later_.empty() && is_before(first_.items.back())) {
      const auto found = std::partition_point(later_.begin(), later_.end() - 1, [&](auto& one) {
        return is_before(one->items.back());
      });
      leaf = 1 + (found - later_.begin());
    }
    Leaf& searched = LeafAt(leaf);
    const Item* items = searched.items.data();
    searched.last_found =
        std::partition_point(items, items + searched.items.size(), is_before) - items;
    return {leaf, searched.last_found};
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
};

}  // namespace tailrace
