#pragma once

#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/clock.h"
#include "common/base/result.h"

namespace tailrace {

class Section;

/// A value in a YAML file, with its location. Every error is kInvalid, and starts with that
/// location.
class Node {
 public:
  using Entries = std::vector<std::pair<std::string, Node>>;

  static Result<Node> Load(const std::string& path);
  /// As if the text were the file `path`.
  static Result<Node> Parse(const std::string& text, const std::string& path);

  /// `FILE:LINE: KEY.PATH`
  std::string Location() const;
  template <class... Args>
  std::unexpected<Error> Wrong(fmt::format_string<Args...> format, Args&&... args) const {
    return Invalid("{}: {}", Location(), fmt::format(format, std::forward<Args>(args)...));
  }

  bool IsMap() const;
  bool IsList() const;
  bool IsNull() const;
  /// In the file's order, with those of merge keys. An empty value has none. A repeated key is an
  /// error.
  Result<Entries> MapEntries() const;
  /// The same, and any key but these is an error too.
  Result<Section> AsSection(std::initializer_list<std::string_view> known) const;
  /// A list's items, or a single value as the only one.
  std::vector<Node> Items() const;

  /// A single value, with its `${...}` references filled in.
  Result<std::string> Text() const;
  Result<std::vector<std::string>> Texts() const;
  /// The value as JSON, with no references filled in. Every scalar other than null becomes a
  /// string.
  Result<std::string> AsJson() const;
  /// An absolute local path. A relative one is resolved against the file's folder.
  Result<std::string> Path() const;
  /// Like Path, but it may also be an object store's URI.
  Result<std::string> PathOrUri() const;
  std::string Resolve(std::string_view path) const;
  Result<bool> Bool() const;
  Result<int64_t> Integer(int64_t least, int64_t most) const;
  Result<Micros> Duration() const;
  Result<size_t> Size() const;
  Result<std::map<std::string, std::string>> TextMap() const;
  /// Its index among `names`, whatever its case.
  Result<size_t> IndexAmong(std::initializer_list<std::string_view> names) const;

 private:
  struct Content;

  explicit Node(Content content);
  Result<Entries> OwnEntries() const;
  Result<Entries> MergedEntries(size_t& merges) const;

  std::shared_ptr<const Content> content_;
};

/// A map whose keys have been checked.
class Section {
 public:
  Section(Node node, Node::Entries entries)
      : node_(std::move(node)), entries_(std::move(entries)) {}

  /// Null if the key is absent.
  const Node* Find(std::string_view key) const;
  /// The same, without the keys that have no value or an empty one.
  Section WithoutBlanks() const;
  Result<Node> Require(std::string_view key) const;
  /// The one of these keys that is present.
  Result<std::pair<std::string, Node>> OneOf(std::initializer_list<std::string_view> keys) const;

  /// Sets `value` by one of Node's methods if the key is present, and else leaves its default.
  template <class Value, class Read>
  Status Optional(std::string_view key, Read read, Value& value) const {
    if (const Node* node = Find(key)) value = TRY((node->*read)());
    return {};
  }

  /// The same for an enum or a bool whose values are `names`, in order.
  template <class Value>
  Status Choice(std::string_view key, std::initializer_list<std::string_view> names,
                Value& value) const {
    if (const Node* node = Find(key)) value = static_cast<Value>(TRY(node->IndexAmong(names)));
    return {};
  }

 private:
  Node node_;
  Node::Entries entries_;
};

}  // namespace tailrace
