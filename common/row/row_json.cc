#include "common/row/row_json.h"

#include <charconv>
#include <cmath>

#include "common/row/text_values.h"

namespace tailrace {
namespace {

void AppendQuoted(std::string_view text, ByteBuffer& out) {
  out.Append('"');
  size_t plain_from = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if (byte >= ' ' && byte != '"' && byte != '\\') continue;
    out.Append(text.substr(plain_from, i - plain_from));
    plain_from = i + 1;
    if (byte == '\n') {
      out.Append("\\n");
    } else if (byte < ' ') {
      out.Append(fmt::format("\\u{:04x}", byte));
    } else {
      out.Append('\\');
      out.Append(text[i]);
    }
  }
  out.Append(text.substr(plain_from));
  out.Append('"');
}

template <class Number>
std::string_view AppendNumber(Number number, ByteBuffer& out) {
  constexpr size_t kLongest = 32;
  char* start = out.Extend(kLongest);
  const std::string_view text(start, std::to_chars(start, start + kLongest, number).ptr);
  out.Truncate(out.Size() - kLongest + text.size());
  return text;
}

void AppendReal(double value, TypeKind kind, ByteBuffer& out) {
  if (std::isnan(value)) return out.Append("NaN");
  if (std::isinf(value)) return out.Append(value > 0 ? "Infinity" : "-Infinity");
  const std::string_view text = kind == TypeKind::kFloat
                                    ? AppendNumber(static_cast<float>(value), out)
                                    : AppendNumber(value, out);
  // Readers that infer types would take a bare 3 for an integer.
  if (text.find_first_of(".e") == std::string_view::npos) out.Append(".0");
}

bool NeedsQuotes(TupleView row, size_t field, TypeKind kind) {
  if (kind == TypeKind::kFloat || kind == TypeKind::kDouble) return !std::isfinite(row.Real(field));
  return kind == TypeKind::kDate || kind == TypeKind::kTimestamp || kind == TypeKind::kBinary;
}

void AppendNested(TupleView tuple, const Type& type, ByteBuffer& out) {
  out.Append(type.kind == TypeKind::kList ? '[' : '{');
  for (size_t i = 0; i < tuple.Count(); ++i) {
    if (i > 0) out.Append(',');
    if (type.kind == TypeKind::kStruct) {
      AppendQuoted(type.children[i].name, out);
      out.Append(':');
    } else if (type.kind == TypeKind::kMap) {
      ByteBuffer key;
      AppendPlainValue(tuple, i++, type.TypeAt(0), key);
      AppendQuoted(key.View(), out);
      out.Append(':');
    }
    AppendJsonValue(tuple, i, type.TypeAt(i), out);
  }
  out.Append(type.kind == TypeKind::kList ? ']' : '}');
}

}  // namespace

void AppendJsonValue(TupleView row, size_t field, const Type& type, ByteBuffer& out) {
  if (row.IsNull(field)) return out.Append("null");
  if (type.kind == TypeKind::kString) return AppendQuoted(row.Text(field), out);
  const bool quoted = NeedsQuotes(row, field, type.kind);
  if (quoted) out.Append('"');
  AppendPlainValue(row, field, type, out);
  if (quoted) out.Append('"');
}

void AppendPlainValue(TupleView row, size_t field, const Type& type, ByteBuffer& out) {
  switch (type.kind) {
    case TypeKind::kBool:
      return out.Append(row.Int(field) != 0 ? "true" : "false");
    case TypeKind::kInt32:
    case TypeKind::kInt64:
      AppendNumber(row.Int(field), out);
      return;
    case TypeKind::kDate:
      return out.Append(FormatDate(row.Int(field)));
    case TypeKind::kTimestamp:
      return out.Append(FormatTimestamp(row.Int(field)));
    case TypeKind::kFloat:
    case TypeKind::kDouble:
      return AppendReal(row.Real(field), type.kind, out);
    case TypeKind::kDecimal:
      return out.Append(FormatDecimal(row.Unscaled(field), type.scale));
    case TypeKind::kString:
      return out.Append(row.Text(field));
    case TypeKind::kBinary:
      return out.Append(FormatBase64(row.Text(field)));
    case TypeKind::kList:
    case TypeKind::kMap:
    case TypeKind::kStruct:
      return AppendNested(row.Nested(field), type, out);
  }
}

RowJsonWriter::RowJsonWriter(Schema schema) : schema_(std::move(schema)) {
  for (const Field& field : schema_) {
    ByteBuffer label;
    if (!labels_.empty()) label.Append(',');
    AppendQuoted(field.name, label);
    label.Append(':');
    labels_.emplace_back(label.View());
  }
}

void RowJsonWriter::Append(TupleView row, ByteBuffer& out) const {
  out.Append('{');
  for (size_t i = 0; i < schema_.size(); ++i) {
    out.Append(labels_[i]);
    AppendJsonValue(row, i, schema_[i].type, out);
  }
  out.Append('}');
}

std::string RowJsonWriter::ToString(TupleView row) const {
  ByteBuffer out;
  Append(row, out);
  return std::string(out.View());
}

}  // namespace tailrace
