#pragma once

// State variables. Each call acts on the key of the row or timer being handled. With a TTL, a
// write renews what it writes, and no read ever sees what has expired.

#include <exception>
#include <optional>
#include <span>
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

/// `T` is the type of its values.
template <class T>
class Variable {
 public:
  Variable(Link& link, int32_t index, Whole<T> format = {})
      : link_(&link), index_(index), format_(std::move(format)) {}

  void Clear() const { link_->Call(&TailraceHost::clear, index_); }

 protected:
  TupleWriter& KeyScratch() const { return link_->key_scratch; }
  T Decode(TupleView value) const { return format_.Read(value); }

  bool Has(TailraceBytes key, TailraceBytes& value) const {
    return link_->Call(&TailraceHost::get, index_, key, &value) > 0;
  }

  std::optional<T> Read(TailraceBytes key) const {
    TailraceBytes value{};
    if (!Has(key, value)) return std::nullopt;
    return Decode(TupleView(FromAbi(value)));
  }

  void Write(TailraceBytes key, const T& value) const {
    WriteTuple(key, format_.Write(link_->value_scratch, value));
  }
  void WriteTuple(TailraceBytes key, TupleView value) const {
    link_->Call(&TailraceHost::put, index_, key, ToAbi(value));
  }

  /// The stored tuple, which may be changed until the next call. Empty if it is absent.
  std::span<char> Edit(TailraceBytes key) const {
    char* tuple = nullptr;
    size_t size = 0;
    link_->Call(&TailraceHost::edit, index_, key, &tuple, &size);
    return {tuple, size};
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
  [[no_unique_address]] Whole<T> format_;
};

}  // namespace detail

template <class T>
class ValueState : public detail::Variable<T> {
 public:
  using detail::Variable<T>::Variable;

  std::optional<T> Get() const { return this->Read({}); }
  void Set(const T& value) const { this->Write({}, value); }
  bool Exists() const {
    TailraceBytes value{};
    return this->Has({}, value);
  }
};

template <class T>
class ListState : public detail::Variable<T> {
 public:
  using detail::Variable<T>::Variable;

  /// In the order of appending.
  std::vector<T> Get() const {
    std::vector<T> values;
    this->Scan({}, [&](TupleView, TupleView value) {
      values.push_back(this->Decode(value));
      return true;
    });
    return values;
  }
  /// Does not read the list.
  void Append(const T& value) const { this->Write({}, value); }
  void AppendAll(const std::vector<T>& values) const {
    for (const T& value : values) Append(value);
  }
  void Set(const std::vector<T>& values) const {
    this->Clear();
    AppendAll(values);
  }
  bool Exists() const { return this->HasItems(); }
};

/// K is a simple type, or a struct of simple types.
template <class K, class V>
class MapState : public detail::Variable<V> {
 public:
  using Entry = std::pair<K, V>;

  MapState(detail::Link& link, int32_t index, detail::Whole<V> format = {},
           detail::Whole<K> key_format = {})
      : detail::Variable<V>(link, index, std::move(format)), key_format_(std::move(key_format)) {}

  std::optional<V> Get(const K& key) const { return this->Read(EncodeKey(key)); }
  void Set(const K& key, const V& value) const { this->Write(EncodeKey(key), value); }
  void Remove(const K& key) const { this->Erase(EncodeKey(key)); }
  bool Contains(const K& key) const {
    TailraceBytes value{};
    return this->Has(EncodeKey(key), value);
  }
  bool Exists() const { return this->HasItems(); }

  /// The first `limit` entries in key order.
  std::vector<Entry> Entries(size_t limit = SIZE_MAX) const { return Page({}, limit); }
  std::vector<K> Keys() const {
    return Collect<K>([this](TupleView key, TupleView) { return key_format_.Read(key); });
  }
  std::vector<V> Values() const {
    return Collect<V>([this](TupleView, TupleView value) { return this->Decode(value); });
  }
  /// Like Entries, from just after `key`: for going through a large map in pages.
  std::vector<Entry> EntriesAfter(const K& key, size_t limit = SIZE_MAX) const {
    return Page(EncodeKey(key), limit);
  }

 private:
  TailraceBytes EncodeKey(const K& key) const {
    return detail::ToAbi(key_format_.Write(this->KeyScratch(), key));
  }

  template <class T, class Pick>
  std::vector<T> Collect(Pick pick) const {
    std::vector<T> all;
    this->Scan({}, [&](TupleView key, TupleView value) {
      all.push_back(pick(key, value));
      return true;
    });
    return all;
  }

  std::vector<Entry> Page(TailraceBytes after, size_t limit) const {
    std::vector<Entry> entries;
    if (limit == 0) return entries;
    this->Scan(after, [&](TupleView key, TupleView value) {
      entries.emplace_back(key_format_.Read(key), this->Decode(value));
      return entries.size() < limit;
    });
    return entries;
  }

  [[no_unique_address]] detail::Whole<K> key_format_;
};

}  // namespace tailrace
