#include "config/yaml_node.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include <fmt/ranges.h>
#include <strings.h>
#include <yaml-cpp/yaml.h>

#include "common/base/faults.h"
#include "common/base/json.h"
#include "common/base/limits.h"
#include "common/base/suggest.h"
#include "common/base/units.h"
#include "common/base/utf8.h"
#include "common/row/text_values.h"
#include "config/secrets.h"
#include "connectors/file/text_stream.h"
#include "connectors/storage/any_storage.h"

namespace tailrace {
namespace {

std::filesystem::path FolderOf(const std::string& file) {
  return std::filesystem::absolute(file).parent_path();
}

std::string_view LineOf(std::string_view text, int line) {
  for (; line > 0 && text.contains('\n'); --line) text.remove_prefix(text.find('\n') + 1);
  return text.substr(0, text.find('\n'));
}

// Read whole, since it may be a pipe.
Result<std::string> ReadYamlText(const std::string& path) {
  const auto too_large = [&] {
    return Invalid("{} is over {} MiB, so it is no pipeline. Check the path", path,
                   kLargestYamlFile / kMiB);
  };
  std::string bytes;
  TRY(LocalStorage().ReadChunks(path, [&](std::string_view chunk) {
    return bytes.append(chunk).size() > kLargestYamlFile ? too_large() : Status();
  }));
  const FileInMemory file(std::move(bytes));
  const std::unique_ptr<ByteStream> stream = TRY(At(path, OpenText(file, file.Size())));
  std::string text(kLargestYamlFile + 1, '\0');
  text.resize(TRY(At(path, stream->Read(text))));
  if (text.size() > kLargestYamlFile) return too_large();
  if (stream->IsCutShort())
    return Invalid("{} ends in the middle of its content. Save it again", path);
  return text;
}

std::string_view RemedyFor(std::string_view line) {
  if (line.contains('\t')) return "Indent with spaces, not tabs";
  if (line.contains("${")) return "Inside braces or brackets, quote a value with ${...}";
  return "Check the indentation, quotes and brackets there and just above";
}

// Aliases can make a value hold itself, or a few lines stand for millions of values.
Result<Json> JsonOf(const YAML::Node& yaml, int depth, size_t& count) {
  if (depth > kDeepestType || ++count > kLargestYamlFile)
    return Invalid("this value is too deep or too large");
  if (yaml.IsNull()) return Json();
  if (yaml.IsScalar()) return Json(yaml.Scalar());
  Json json = yaml.IsMap() ? Json::object() : Json::array();
  for (const auto& entry : yaml) {
    if (yaml.IsMap()) {
      if (json.contains(entry.first.Scalar()))
        return Invalid("the key '{}' is repeated. Keep one", entry.first.Scalar());
      json[entry.first.Scalar()] = TRY(JsonOf(entry.second, depth + 1, count));
    } else {
      json.push_back(TRY(JsonOf(entry, depth + 1, count)));
    }
  }
  return json;
}

}  // namespace

struct Node::Content {
  YAML::Node yaml;
  std::string file;
  int line;
  std::string key_path;
};

Node::Node(Content content) : content_(std::make_shared<const Content>(std::move(content))) {}

Result<Node> Node::Load(const std::string& path) {
  const Result<std::string> text = ReadYamlText(path);
  if (!text) return Invalid("{}", text.error().message);
  return Parse(*text, path);
}

Result<Node> Node::Parse(const std::string& text, const std::string& path) {
  try {
    const std::vector<YAML::Node> documents = YAML::LoadAll(text);
    if (std::ranges::count_if(documents, std::not_fn(&YAML::Node::IsNull)) > 1) {
      return Invalid("{} holds several YAML documents. Keep one pipeline in a file", path);
    }
    return Node({documents.empty() ? YAML::Node() : documents[0], path, 1, ""});
  } catch (const YAML::Exception& error) {
    return Invalid("{}:{}: this is not valid YAML: {}. {}", path, error.mark.line + 1, error.msg,
                   RemedyFor(LineOf(text, error.mark.line)));
  }
}

std::string Node::Location() const {
  return fmt::format("{}:{}{}{}", content_->file, content_->line,
                     content_->key_path.empty() ? "" : ": ", content_->key_path);
}

bool Node::IsMap() const { return content_->yaml.IsMap(); }
bool Node::IsList() const { return content_->yaml.IsSequence(); }
bool Node::IsNull() const { return content_->yaml.IsNull(); }

Result<Node::Entries> Node::MapEntries() const {
  size_t merges = 0;
  return MergedEntries(merges);
}

// A map's own keys win over those under `<<`, and there an earlier map wins over a later one.
Result<Node::Entries> Node::MergedEntries(size_t& merges) const {
  constexpr size_t kMostMerges = 100;
  const Entries own = TRY(OwnEntries());
  std::set<std::string> taken;
  for (const auto& entry : own) taken.insert(entry.first);
  Entries entries;
  for (const auto& [key, value] : own) {
    if (key != "<<") {
      entries.emplace_back(key, value);
      continue;
    }
    for (const Node& map : value.Items()) {
      if (++merges > kMostMerges) return value.Wrong("this merges too many maps, or itself");
      const Node merged(
          {map.content_->yaml, content_->file, map.content_->line, content_->key_path});
      if (!merged.IsMap()) return value.Wrong("this merges maps, as in `<<: *defaults`");
      for (auto& entry : TRY(merged.MergedEntries(merges))) {
        if (taken.insert(entry.first).second) entries.push_back(std::move(entry));
      }
    }
  }
  return entries;
}

Result<Node::Entries> Node::OwnEntries() const {
  const YAML::Node& yaml = content_->yaml;
  if (!yaml.IsMap() && !yaml.IsNull())
    return Wrong("this needs keys and values, as in `key: value`");
  Entries entries;
  std::map<std::string, int> lines;
  for (const auto& entry : yaml) {
    const std::string key = entry.first.Scalar();
    const Node value({entry.second, content_->file, entry.first.Mark().line + 1,
                      content_->key_path.empty() ? key : content_->key_path + "." + key});
    if (key.empty() || !IsUtf8(key))
      return value.Wrong("a key must be plain UTF-8 text. Quote a key such as `null`");
    // In braces, what follows a comma inside a value turns into a key without a value.
    if (yaml.Style() == YAML::EmitterStyle::Flow && entry.second.IsNull() && !entries.empty() &&
        key.find_first_of(":)>.") != std::string::npos) {
      return entries.back().second.Wrong(
          "YAML's braces cut this value at a comma: quote this value");
    }
    if (const auto [first, is_new] = lines.emplace(key, value.content_->line); !is_new)
      return value.Wrong("this key is repeated, after line {}. Keep one", first->second);
    entries.emplace_back(key, value);
  }
  return entries;
}

Result<Section> Node::AsSection(std::initializer_list<std::string_view> known) const {
  Entries entries = TRY(MapEntries());
  Faults faults;
  for (const auto& [key, value] : entries) {
    // Such a key at the top is a place for anchors.
    if (std::ranges::contains(known, key) || (content_->key_path.empty() && key.starts_with("x-")))
      continue;
    if (&key != &entries[0].first && content_->yaml.Style() == YAML::EmitterStyle::Flow &&
        value.content_->yaml.IsNull()) {
      return value.Wrong(
          "unknown key. If YAML's braces cut the value before it at a comma, quote this value");
    }
    faults.Add(Status(
        value.Wrong("unknown key '{}'. {}", key, SuggestAmong(key, {known.begin(), known.end()}))));
  }
  TRY(faults.Outcome());
  return Section(*this, std::move(entries));
}

Section Section::WithoutBlanks() const {
  Node::Entries entries = entries_;
  std::erase_if(entries, [](const auto& entry) {
    return entry.second.IsNull() || entry.second.Text().value_or("no text").empty();
  });
  return {node_, std::move(entries)};
}

std::vector<Node> Node::Items() const {
  if (!content_->yaml.IsSequence()) return {*this};
  std::vector<Node> items;
  for (const auto& item : content_->yaml) {
    items.push_back(Node({item, content_->file, item.Mark().line + 1, content_->key_path}));
  }
  return items;
}

Result<std::string> Node::Text() const {
  if (content_->yaml.IsNull())
    return Wrong("the value is missing. Give one, in quotes if it is `null` or empty");
  if (!content_->yaml.IsScalar()) return Wrong("this needs a single value, not a list or a map");
  std::string text =
      TRY(At(Location(), FillSecrets(content_->yaml.Scalar(), FolderOf(content_->file))));
  if (!IsUtf8(text)) return Wrong("the value is not UTF-8. Save the file in that encoding");
  return text;
}

Result<std::vector<std::string>> Node::Texts() const {
  std::vector<std::string> texts;
  for (const Node& item : Items()) texts.push_back(TRY(item.Text()));
  return texts;
}

Result<std::string> Node::AsJson() const {
  size_t count = 0;
  return TRY(At(Location(), JsonOf(content_->yaml, 0, count)))
      .dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string Node::Resolve(std::string_view path) const {
  std::string resolved = (FolderOf(content_->file) / path).lexically_normal();
  if (resolved.size() > 1 && resolved.ends_with('/')) resolved.pop_back();
  return resolved;
}

Result<std::string> Node::Path() const {
  std::string path = TRY(PathOrUri());
  if (IsInObjectStore(path)) return Wrong("this must be on a disk. Give a local path");
  return path;
}

Result<std::string> Node::PathOrUri() const {
  const std::string text = TRY(Text());
  if (text.empty()) return Wrong("the path is empty. Write . for this file's folder");
  return At(Location(), ResolveLocation(text, FolderOf(content_->file)));
}

Result<bool> Node::Bool() const {
  const std::string text = TRY(Text());
  if (const std::optional<bool> truth = ParseBool(text)) return *truth;
  return Wrong("'{}' is neither true nor false", text);
}

Result<int64_t> Node::Integer(int64_t least, int64_t most) const {
  const std::string text = TRY(Text());
  const std::optional<int64_t> number = ParseInteger(text);
  if (number && *number >= least && *number <= most) return *number;
  return Wrong("'{}' is not a whole number from {} to {}", text, least, most);
}

Result<Micros> Node::Duration() const { return At(Location(), ParseDuration(TRY(Text()))); }
Result<size_t> Node::Size() const { return At(Location(), ParseSize(TRY(Text()))); }

Result<std::map<std::string, std::string>> Node::TextMap() const {
  std::map<std::string, std::string> texts;
  for (const auto& [key, value] : TRY(MapEntries())) texts[key] = TRY(value.Text());
  return texts;
}

Result<size_t> Node::IndexAmong(std::initializer_list<std::string_view> names) const {
  const std::string text = TRY(Text());
  const auto* const found = std::ranges::find_if(names, [&](std::string_view name) {
    return strcasecmp(text.c_str(), std::string(name).c_str()) == 0;
  });
  if (found != names.end()) return static_cast<size_t>(found - names.begin());
  return Wrong("'{}' is not supported here. Choose from: {}", text, fmt::join(names, ", "));
}

const Node* Section::Find(std::string_view key) const {
  const auto found = std::ranges::find(entries_, key, &Node::Entries::value_type::first);
  return found == entries_.end() ? nullptr : &found->second;
}

Result<Node> Section::Require(std::string_view key) const {
  if (const Node* node = Find(key)) return *node;
  return node_.Wrong("the key `{}` is missing. Add it", key);
}

Result<std::pair<std::string, Node>> Section::OneOf(
    std::initializer_list<std::string_view> keys) const {
  const auto is_one = [&](const auto& entry) { return std::ranges::contains(keys, entry.first); };
  if (std::ranges::count_if(entries_, is_one) == 1) return *std::ranges::find_if(entries_, is_one);
  return node_.Wrong("this needs exactly one of the keys: {}", fmt::join(keys, ", "));
}

}  // namespace tailrace
