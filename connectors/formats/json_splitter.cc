#include "connectors/formats/json_splitter.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "common/base/json.h"
#include "common/base/utf8.h"

namespace tailrace {
namespace {

constexpr size_t kNoEnd = std::string_view::npos;
constexpr std::string_view kJsonSpace = " \t\r\n";
constexpr std::string_view kBetweenValues = " \t\r\n,";

std::string_view After(std::string_view text, std::string_view skipped) {
  return text.substr(std::min(text.find_first_not_of(skipped), text.size()));
}

// Where the value at the start of the text ends. It only matches brackets and quotes, and does not
// validate.
size_t ValueEnd(std::string_view text) {
  if (text.empty()) return kNoEnd;
  if (!std::string_view("{[\"").contains(text[0])) return text.find_first_of(" \t\r\n,]}", 1);
  size_t open = 0;
  bool is_in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (is_in_string) {
      if (c == '\\') ++i;
      is_in_string = c != '"';
    } else if (c == '"') {
      is_in_string = true;
    } else if (c == '{' || c == '[') {
      ++open;
    } else if (c == '}' || c == ']') {
      --open;
    }
    if (open == 0 && !is_in_string) return i + 1;
  }
  return kNoEnd;
}

struct ObjectEntry {
  std::string_view name;
  /// From its value to the end of the text.
  std::string_view rest;
};

std::optional<ObjectEntry> EntryAt(std::string_view text) {
  const size_t end = text.starts_with('"') ? ValueEnd(text) : kNoEnd;
  if (end == kNoEnd) return std::nullopt;
  const std::string_view rest = After(text.substr(end), " \t\r\n:");
  if (rest.empty()) return std::nullopt;
  return ObjectEntry{text.substr(1, end - 2), rest};
}

// The entries of an object, as far as the text goes.
std::vector<ObjectEntry> EntriesOf(std::string_view object) {
  std::vector<ObjectEntry> entries;
  if (!object.starts_with('{')) return entries;
  object.remove_prefix(1);
  while (const std::optional<ObjectEntry> entry = EntryAt(After(object, kBetweenValues))) {
    entries.push_back(*entry);
    object = entry->rest.substr(std::min(ValueEnd(entry->rest), entry->rest.size()));
  }
  return entries;
}

// The name of the one array in `object` that holds the records. If `wanted` is empty, any array of
// objects qualifies.
std::optional<std::string> WrappedArray(std::string_view object,
                                        const std::vector<std::string>& wanted) {
  const auto is_wanted = [&](const ObjectEntry& entry) {
    return std::ranges::contains(wanted, entry.name);
  };
  const size_t end = ValueEnd(object);
  if (end != kNoEnd && !After(object.substr(end), kJsonSpace).empty()) return std::nullopt;
  std::optional<std::string> found;
  for (const ObjectEntry& entry : EntriesOf(object)) {
    // GeoJSON has this name on both levels.
    if (entry.name == "type" && entry.rest.starts_with(R"("FeatureCollection")")) continue;
    if (is_wanted(entry)) return std::nullopt;
    if (!entry.rest.starts_with('[')) continue;
    const std::string_view array = entry.rest.substr(0, ValueEnd(entry.rest));
    const std::vector<ObjectEntry> first = EntriesOf(After(array.substr(1), kJsonSpace));
    if (wanted.empty() ? first.empty() : std::ranges::none_of(first, is_wanted)) continue;
    if (found || !IsUtf8(entry.name)) return std::nullopt;
    found = entry.name;
  }
  return found;
}

}  // namespace

std::optional<JsonSplitter> JsonSplitter::For(std::string_view start, std::vector<std::string> path,
                                              const std::vector<std::string>& wanted) {
  if (!path.empty()) return JsonSplitter(std::move(path));
  start = After(start, kJsonSpace);
  if (start.starts_with('[')) {
    const std::string_view inside = After(start.substr(1), kJsonSpace);
    const bool has_records = inside.empty() || inside[0] == '{' || inside[0] == ']';
    return has_records ? std::optional(JsonSplitter({})) : std::nullopt;
  }
  if (!start.starts_with('{')) return std::nullopt;
  if (const auto name = wanted.empty() ? std::nullopt : WrappedArray(start, wanted))
    return JsonSplitter({*name});
  // Objects are taken to span lines only if the first one is valid or indented. Otherwise a broken
  // first line of JSON Lines would swallow the lines after it.
  const size_t end = ValueEnd(start);
  const size_t line_end = start.find('\n');
  const bool spans_lines =
      end == kNoEnd ? line_end != kNoEnd && After(start.substr(1), " \t\r").starts_with("\n ")
                    : line_end < end && Json::accept(start.substr(0, end));
  return spans_lines ? std::optional(JsonSplitter({})) : std::nullopt;
}

std::optional<std::string> JsonSplitter::OnlyArrayIn(std::string_view start) {
  return WrappedArray(After(start, kJsonSpace), {});
}

std::string JsonSplitter::Save() const {
  return Json::array({path_, depth_, is_in_array_, has_found_array_}).dump();
}

Result<std::optional<JsonSplitter>> JsonSplitter::Restore(std::string_view saved) {
  if (saved.empty()) return std::nullopt;
  return CatchJsonErrors("the place in a JSON file", [&]() -> Result<std::optional<JsonSplitter>> {
    const Json parts = ParseJson(saved);
    JsonSplitter splitter(parts.at(0).get<std::vector<std::string>>());
    splitter.depth_ = std::min(parts.at(1).get<size_t>(), splitter.path_.size());
    splitter.is_in_array_ = parts.at(2);
    splitter.has_found_array_ = parts.at(3);
    return splitter;
  });
}

Result<JsonSplitter::Token> JsonSplitter::Next(std::string_view text) {
  const size_t space = text.size() - After(text, kBetweenValues).size();
  if (space > 0 || text.empty()) return Token{space};
  if (is_in_array_ && text[0] == ']') {
    is_in_array_ = false;
    return Token{1};
  }
  if (is_in_array_ || (path_.empty() && text[0] == '{')) {
    const size_t end = ValueEnd(text);
    return end == kNoEnd ? Token() : Token{end, text.substr(0, end)};
  }
  if (depth_ > 0) return NextInObject(text);
  if (text[0] != (path_.empty() ? '[' : '{'))
    return Failed("'{}' stands where a JSON {} should start", Excerpt(text),
                  path_.empty() ? "array or object" : "object");
  is_in_array_ = path_.empty();
  depth_ = path_.empty() ? 0 : 1;
  has_found_array_ = false;
  return Token{1};
}

Result<JsonSplitter::Token> JsonSplitter::NextInObject(std::string_view text) {
  const auto no_array = [&] {
    return Failed("there is no array of records at '{}' (`json.records` names it)",
                  fmt::join(path_, "."));
  };
  if (text[0] == '}') {
    if (!has_found_array_) return no_array();
    --depth_;
    return Token{1};
  }
  if (text[0] != '"') return Failed("'{}' stands where a name in quotes should", Excerpt(text));
  const std::optional<ObjectEntry> entry = EntryAt(text);
  if (!entry) return Token();
  const size_t value = text.size() - entry->rest.size();
  if (has_found_array_ || entry->name != path_[depth_ - 1]) {
    const size_t end = ValueEnd(entry->rest);
    return end == kNoEnd ? Token() : Token{value + end};
  }
  const bool is_last = depth_ == path_.size();
  if (entry->rest[0] != (is_last ? '[' : '{')) return no_array();
  is_in_array_ = has_found_array_ = is_last;
  if (!is_last) ++depth_;
  return Token{value + 1};
}

}  // namespace tailrace
