#pragma once

// State variables. Each call acts on the key of the row or timer being handled. With a TTL, a
// write renews what it writes, and no read ever sees what has expired.

#include <exception>
#include <optional>
#include <utility>
#include <vector>

#include "link.h"
#include "types.h"

namespace tailrace {
namespace detail {

/// Carries a C++ visitor across the ABI, and its exception back around it.
template <class Visit>
struct GuardedVisitor {
  Visit visit;
  std::exception_ptr failure;

  template <class... Args>
  static int32_t Call(void* user, Args... args) {
    auto& self = *static_cast<GuardedVisitor*>(user);
    try {
      return self.visit(args...) ? 1 : 0;
    } catch (...) {
      self.failure = std::current_exception();
      return 0;
    }
  }

  void Rethrow() const {
    if (failure) std::rethrow_exception(failure);
  }
};

class Variable {
 public:
  Variable(Link& link, int32_t index) : link_(&link), index_(index) {}

  void Clear() const { link_->Call(&TailraceHost::clear, index_); }

 protected:
  template <class K>
  TailraceBytes EncodeKey(const K& key) const {
    return ToAbi(Whole<K>::Write(link_->key_scratch, key));
  }

  bool Has(TailraceBytes key, TailraceBytes& value) const {
    return link_->Call(&TailraceHost::get, index_, key, &value) > 0;
  }

  template <class T>
  std::optional<T> Read(TailraceBytes key) const {
    TailraceBytes value{};
    if (!Has(key, value)) return std::nullopt;
    return Whole<T>::Read(TupleView(FromAbi(value)));
  }

  template <class T>
  void Write(TailraceBytes key, const T& value) const {
    link_->Call(&TailraceHost::put, index_, key,
                ToAbi(Whole<T>::Write(link_->value_scratch, value)));
  }

  void Erase(TailraceBytes key) const { link_->Call(&TailraceHost::remove, index_, key); }

  template <class Visit>
  void Scan(TailraceBytes after, Visit visit) const {
    const auto on_item = [&](TailraceBytes key, TailraceBytes value) {
      return visit(TupleView(FromAbi(key)), TupleView(FromAbi(value)));
    };
    GuardedVisitor<decltype(on_item)> guarded{on_item, nullptr};
    const TailraceItemVisitor call = &decltype(guarded)::Call;
    link_->Call(&TailraceHost::scan, index_, after, call, &guarded);
    guarded.Rethrow();
  }

  bool HasItems() const {
    bool found = false;
    Scan({}, [&](TupleView, TupleView) {
      found = true;
      return false;
    });
    return found;
  }

 private:
  Link* link_;
  int32_t index_;
};

}  // namespace detail

template <class T>
class ValueState : public detail::Variable {
 public:
  using Variable::Variable;

  std::optional<T> Get() const { return Read<T>({}); }
  void Set(const T& value) const { Write({}, value); }
  bool Exists() const {
    TailraceBytes value{};
    return Has({}, value);
  }
};

template <class T>
class ListState : public detail::Variable {
 public:
  using Variable::Variable;

  /// In the order of appending.
  std::vector<T> Get() const {
    std::vector<T> values;
    Scan({}, [&](TupleView, TupleView value) {
      values.push_back(detail::Whole<T>::Read(value));
      return true;
    });
    return values;
  }
  /// Does not read the list.
  void Append(const T& value) const { Write({}, value); }
  void AppendAll(const std::vector<T>& values) const {
    for (const T& value : values) Append(value);
  }
  void Set(const std::vector<T>& values) const {
    Clear();
    AppendAll(values);
  }
  bool Exists() const { return HasItems(); }
};

/// K is a simple type, or a struct of simple types.
template <class K, class V>
class MapState : public detail::Variable {
 public:
  using Variable::Variable;
  using Entry = std::pair<K, V>;

  std::optional<V> Get(const K& key) const { return Read<V>(EncodeKey(key)); }
  void Set(const K& key, const V& value) const { Write(EncodeKey(key), value); }
  void Remove(const K& key) const { Erase(EncodeKey(key)); }
  bool Contains(const K& key) const {
    TailraceBytes value{};
    return Has(EncodeKey(key), value);
  }
  bool Exists() const { return HasItems(); }

  /// The first `limit` entries in key order.
  std::vector<Entry> Entries(size_t limit = SIZE_MAX) const { return Page({}, limit); }
  std::vector<K> Keys() const {
    return Collect<K>([](TupleView key, TupleView) { return key; });
  }
  std::vector<V> Values() const {
    return Collect<V>([](TupleView, TupleView value) { return value; });
  }
  /// Like Entries, from just after `key`: for going through a large map in pages.
  std::vector<Entry> EntriesAfter(const K& key, size_t limit = SIZE_MAX) const {
    return Page(EncodeKey(key), limit);
  }

 private:
  template <class T, class Pick>
  std::vector<T> Collect(Pick pick) const {
    std::vector<T> all;
    Scan({}, [&](TupleView key, TupleView value) {
      all.push_back(detail::Whole<T>::Read(pick(key, value)));
      return true;
    });
    return all;
  }

  std::vector<Entry> Page(TailraceBytes after, size_t limit) const {
    std::vector<Entry> entries;
    if (limit == 0) return entries;
    Scan(after, [&](TupleView key, TupleView value) {
      entries.emplace_back(detail::Whole<K>::Read(key), detail::Whole<V>::Read(value));
      return entries.size() < limit;
    });
    return entries;
  }
};

}  // namespace tailrace
