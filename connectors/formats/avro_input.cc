#include "connectors/formats/avro_input.h"

#include <algorithm>

#include "common/base/limits.h"
#include "common/base/utf8.h"
#include "common/row/row_json.h"

namespace tailrace::avro {
namespace {

// Nulls and empty records take no bytes, so a short record could claim any number of them. This
// budget bounds the work by the record's size.
constexpr int64_t kValuesPerByte = 16;

void AppendJsonKey(std::string_view name, char before, ByteBuffer& out) {
  TupleWriter key;
  key.Reset(1);
  key.SetText(0, AsUtf8(name));
  out.Append(before);
  AppendJsonValue(key.View(), 0, {}, out);
  out.Append(':');
}

}  // namespace

ValueInput::ValueInput(std::string_view bytes)
    : rest_(bytes),
      values_left_(
          std::min<int64_t>((kValuesPerByte * std::ssize(bytes)) + int64_t{2 * kMostColumns},
                            int64_t{2 * kLargestRecord})) {}

bool ValueInput::Descend(int depth) {
  is_too_deep_ = depth > kDeepestValue;
  return !is_too_deep_ && --values_left_ >= 0;
}

bool ValueInput::TakeSimple(const Node& node, TupleWriter& value) {
  value.Reset(1);
  int64_t number = 0;
  size_t index = 0;
  std::string_view bytes;
  switch (node.kind) {
    case Node::Kind::kBoolean:
      if (!TakeBytes(1, bytes)) return false;
      value.SetInt(0, bytes[0] != 0 ? 1 : 0);
      return true;
    case Node::Kind::kInt:
    case Node::Kind::kLong:
      if (!TakeLong(number)) return false;
      value.SetInt(0, number);
      return node.kind == Node::Kind::kLong || std::in_range<int32_t>(number);
    case Node::Kind::kFloat:
      if (!TakeBytes(sizeof(float), bytes)) return false;
      value.SetReal(0, LoadBytes<float>(&bytes.front()));
      return true;
    case Node::Kind::kDouble:
      if (!TakeBytes(sizeof(double), bytes)) return false;
      value.SetReal(0, LoadBytes<double>(&bytes.front()));
      return true;
    case Node::Kind::kEnum:
      if (!TakeIndex(node.names.size(), index)) return false;
      value.SetText(0, node.names[index][0]);
      return true;
    default:
      if (!(node.kind == Node::Kind::kFixed ? TakeBytes(node.size, bytes) : TakeString(bytes)))
        return false;
      value.SetText(0, bytes);
      return true;
  }
}

bool ValueInput::Skip(const Node& node, int depth) {
  if (!Descend(depth)) return false;
  size_t index = 0;
  int64_t number = 0;
  std::string_view bytes;
  switch (node.kind) {
    case Node::Kind::kNull:
      return true;
    case Node::Kind::kBoolean:
      return TakeBytes(1, bytes);
    case Node::Kind::kInt:
    case Node::Kind::kLong:
      return TakeLong(number) && (node.kind == Node::Kind::kLong || std::in_range<int32_t>(number));
    case Node::Kind::kFloat:
      return TakeBytes(sizeof(float), bytes);
    case Node::Kind::kDouble:
      return TakeBytes(sizeof(double), bytes);
    case Node::Kind::kFixed:
      return TakeBytes(node.size, bytes);
    case Node::Kind::kEnum:
      return TakeIndex(node.names.size(), index);
    case Node::Kind::kUnion:
      return TakeIndex(node.parts.size(), index) && Skip(*node.parts[index], depth + 1);
    case Node::Kind::kRecord:
      return std::ranges::all_of(node.parts,
                                 [&](const auto* part) { return Skip(*part, depth + 1); });
    case Node::Kind::kArray:
    case Node::Kind::kMap:
      return TakeItems([&] {
        return (node.kind == Node::Kind::kArray || TakeString(bytes)) &&
               Skip(*node.parts[0], depth + 1);
      });
    default:
      return TakeString(bytes);
  }
}

bool ValueInput::TakeAsJson(const Node& node, ByteBuffer& out, int depth) {
  if (!Descend(depth) || out.Size() > kLargestRecord) return false;
  if (node.kind == Node::Kind::kNull) {
    out.Append("null");
    return true;
  }
  if (node.kind < Node::Kind::kArray) {
    TupleWriter value;
    if (!TakeSimple(node, value)) return false;
    AppendJsonValue(value.View(), 0, node.plain, out);
    return true;
  }
  size_t index = 0;
  if (node.kind == Node::Kind::kUnion)
    return TakeIndex(node.parts.size(), index) && TakeAsJson(*node.parts[index], out, depth + 1);
  const bool is_array = node.kind == Node::Kind::kArray;
  char before = is_array ? '[' : '{';
  const auto take = [&](const Node& part, std::string_view key) {
    is_array ? out.Append(before) : AppendJsonKey(key, before, out);
    before = ',';
    return TakeAsJson(part, out, depth + 1);
  };
  std::string_view key;
  const bool is_taken =
      node.kind == Node::Kind::kRecord
          ? std::ranges::all_of(
                node.parts, [&](const Node* part) { return take(*part, node.names[index++][0]); })
          : TakeItems([&] { return (is_array || TakeString(key)) && take(*node.parts[0], key); });
  if (before != ',') out.Append(before);
  out.Append(is_array ? ']' : '}');
  return is_taken;
}

}  // namespace tailrace::avro
