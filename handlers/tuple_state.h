#pragma once

// State that stays in tuples, which expressions read without decoding them. A tuple from the state
// lasts until the next call to the daemon.

#include <optional>
#include <span>

#include <tailrace/tailrace.h>

namespace tailrace::builtin {

class TupleValue : private ValueState<Values> {
 public:
  explicit TupleValue(ValueState<Values> value) : ValueState(std::move(value)) {}

  using ValueState::Clear;

  std::optional<TupleView> Find() const {
    TailraceBytes value{};
    if (!Has({}, value)) return std::nullopt;
    return TupleView(detail::FromAbi(value));
  }
  void Put(TupleView tuple) const { WriteTuple({}, tuple); }
  /// Its bytes, to be changed in place. Empty if it is absent.
  std::span<char> Edit() const { return ValueState::Edit({}); }
};

/// With a Layout for its key too, Key is TupleView.
template <class Key, class Declared = std::conditional_t<std::same_as<Key, TupleView>, Values, Key>>
class TupleMap : private MapState<Declared, Values> {
  using Base = MapState<Declared, tailrace::Values>;
  static constexpr bool kIsTyped = std::same_as<Key, Declared>;

 public:
  explicit TupleMap(Base map) : Base(std::move(map)) {}

  using Base::Clear;

  bool Contains(const Key& key) const { return Find(key).has_value(); }
  void Remove(const Key& key) const { this->Erase(KeyOf(key)); }
  std::optional<TupleView> Find(const Key& key) const {
    TailraceBytes value{};
    if (!this->Has(KeyOf(key), value)) return std::nullopt;
    return TupleView(detail::FromAbi(value));
  }
  void Put(const Key& key, TupleView tuple) const { this->WriteTuple(KeyOf(key), tuple); }
  /// The bytes of its tuple, to be changed in place. Empty if there is none.
  std::span<char> Edit(const Key& key) const { return Base::Edit(KeyOf(key)); }

  /// Visits them in order, from the first or from just after `after`, until `visit` returns false.
  /// It may not use any state, or emit.
  template <class Visit>
  void ForEach(const std::optional<Key>& after, Visit visit) const {
    this->Scan(after ? KeyOf(*after) : TailraceBytes{}, [&](TupleView key, TupleView tuple) {
      if constexpr (kIsTyped) {
        return visit(detail::Whole<Key>::Read(key), tuple);
      } else {
        return visit(key, tuple);
      }
    });
  }

 private:
  TailraceBytes KeyOf(const Key& key) const {
    if constexpr (kIsTyped) {
      if (key != written_) detail::Whole<Key>::Write(key_, written_.emplace(key));
      return detail::ToAbi(key_.View());
    } else {
      return detail::ToAbi(key);
    }
  }

  /// A call often names the key of the call before.
  mutable std::optional<Key> written_;
  mutable TupleWriter key_;
};

/// Copies of tuples, for use after the scan that found them. It keeps its memory.
class TupleList {
 public:
  void Clear() {
    bytes_.Clear();
    ends_.clear();
  }
  void Add(TupleView tuple) {
    bytes_.Append(tuple.Encoded());
    ends_.push_back(bytes_.Size());
  }

  size_t Size() const { return ends_.size(); }
  /// It lasts until the next change.
  TupleView operator[](size_t index) const {
    const size_t start = index == 0 ? 0 : ends_[index - 1];
    return TupleView(bytes_.View().substr(start, ends_[index] - start));
  }

 private:
  ByteBuffer bytes_;
  std::vector<size_t> ends_;
};

}  // namespace tailrace::builtin
