#include "connectors/formats/json_rest.h"

#include <algorithm>

#include <simdjson.h>

#include "connectors/formats/decoder.h"

namespace tailrace {

// Each function appends what is unread of a value, and returns whether there is any. If not, the
// caller takes back what was appended. They throw simdjson's errors.
struct JsonRest::State {
  using JsonType = simdjson::ondemand::json_type;

  bool AppendObject(simdjson::ondemand::object object, const Member& parent) {
    const bool is_map = parent.type != nullptr && parent.type->kind == TypeKind::kMap;
    const size_t start = out.Size();
    for (simdjson::ondemand::field field : object) {
      const size_t before = out.Size();
      out.Append(before == start ? "{\"" : ",\"");
      out.Append(field.escaped_key());
      out.Append("\":");
      const Member* member = is_map ? &parent.members[1] : parent.Find(field.unescaped_key(true));
      const bool has_rest = member == nullptr ? parent.is_watched && AppendWhole(field.value())
                                              : AppendValue(field.value(), *member);
      if (!has_rest) out.Truncate(before);
    }
    out.Append('}');
    return out.Size() > start + 1;
  }

  bool AppendWhole(simdjson::ondemand::value value) {
    const std::string_view text = value.raw_json();
    out.Append(text.substr(0, text.find_last_not_of(" \t\r\n") + 1));
    return text.front() != 'n';
  }

  bool AppendValue(simdjson::ondemand::value value, const Member& first) {
    const JsonType found = value.type();
    if (found != JsonType::object && found != JsonType::array) return false;
    if (first.type == nullptr)
      return found == JsonType::object ? AppendObject(value.get_object(), first)
                                       : AppendWhole(value);
    const auto takes_it = [&](const Member& member) {
      const TypeKind kind = member.type->kind;
      return kind == TypeKind::kString ||
             (found == JsonType::array ? kind == TypeKind::kList : kind > TypeKind::kList);
    };
    const auto other = std::ranges::find_if(first.alternatives, takes_it);
    const Member& member = takes_it(first) || other == first.alternatives.end() ? first : *other;
    if (!takes_it(member) || member.type->kind == TypeKind::kString) return false;
    return found == JsonType::object ? AppendObject(value.get_object(), member)
                                     : AppendElements(value.get_array(), member.members[0]);
  }

  // An element that was read whole keeps its place, as a null.
  bool AppendElements(simdjson::ondemand::array array, const Member& element) {
    bool has_rest = false;
    char separator = '[';
    for (auto entry : array) {
      out.Append(std::exchange(separator, ','));
      const size_t before = out.Size();
      if (AppendValue(entry.value(), element)) {
        has_rest = true;
      } else {
        out.Truncate(before);
        out.Append("null");
      }
    }
    out.Append(']');
    return has_rest;
  }

  simdjson::ondemand::parser parser;
  ByteBuffer out;
};

JsonRest::JsonRest() : state_(std::make_unique<State>()) {}
JsonRest::~JsonRest() = default;

std::optional<std::string_view> JsonRest::Of(std::string_view record, const Member& root) try {
  state_->out.Clear();
  simdjson::ondemand::document document =
      state_->parser.iterate(record, record.size() + Decoder::kPadding);
  return state_->AppendObject(document.get_object(), root) ? state_->out.View() : "";
} catch (const simdjson::simdjson_error&) {
  return std::nullopt;
}

}  // namespace tailrace
