#include "state/key_codec.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <string>

namespace tailrace {
namespace {

constexpr char kNull = 0;
constexpr char kPresent = 1;
// In encoded text, one of these follows each zero byte. It tells the terminator from an escaped
// zero.
constexpr char kEndOfText = 0;
constexpr char kZeroInText = 1;

// Makes a double's bits sort as the double does. Negative doubles sort backwards as integers, so
// all their bits but the sign are flipped. Applying it twice restores the bits.
int64_t FlipNegative(int64_t bits) { return bits < 0 ? bits ^ INT64_MAX : bits; }

double Canonical(double value) {
  if (std::isnan(value)) return std::numeric_limits<double>::quiet_NaN();
  return value == 0 ? 0.0 : value;
}

// For a key's short text this is quicker than a call of memchr.
bool HasZero(std::string_view text) {
  if (text.size() < sizeof(uint64_t)) return text.contains('\0');
  const auto zeros_at = [&](size_t at) {
    const auto word = LoadBytes<uint64_t>(&text[at]);
    return (word - 0x0101010101010101U) & ~word & 0x8080808080808080U;
  };
  const size_t last = text.size() - sizeof(uint64_t);
  uint64_t zeros = zeros_at(last);
  for (size_t at = 0; at < last; at += sizeof(uint64_t)) zeros |= zeros_at(at);
  return zeros != 0;
}

[[gnu::noinline]] void EncodeTextWithZeros(std::string_view text, ByteBuffer& out) {
  out.Append(kPresent);
  for (const char byte : text) {
    out.Append(byte);
    if (byte == '\0') out.Append(kZeroInText);
  }
  out.Append('\0');
  out.Append(kEndOfText);
}

void EncodeText(std::string_view text, ByteBuffer& out) {
  if (HasZero(text)) return EncodeTextWithZeros(text, out);
  char* start = out.Extend(text.size() + 3);
  *start = kPresent;
  CopyBytes(text, start + 1);
  start[text.size() + 1] = '\0';
  start[text.size() + 2] = kEndOfText;
}

void EncodeInteger(int64_t number, ByteBuffer& out) {
  const uint64_t ordered = ToOrdered(number);
  char* start = out.Extend(1 + sizeof ordered);
  *start = kPresent;
  std::memcpy(start + 1, &ordered, sizeof ordered);
}

std::string DecodeText(const char*& at) {
  std::string text;
  while (true) {
    const std::string_view run(at);
    text += run;
    at += run.size() + 2;
    if (at[-1] == kEndOfText) return text;
    text += '\0';
  }
}

void EncodeNested(TupleView nested, const Type& type, ByteBuffer& out);

bool EncodeField(TupleView row, size_t field, const Type& type, ByteBuffer& out) {
  const TypeKind kind = type.kind;
  if (row.IsNull(field)) {
    out.Append(kNull);
    return false;
  }
  if (kind == TypeKind::kString || kind == TypeKind::kBinary) {
    EncodeText(row.Text(field), out);
    return true;
  }
  out.Append(kPresent);
  if (kind == TypeKind::kFloat || kind == TypeKind::kDouble) {
    out.AppendRaw(ToOrdered(FlipNegative(std::bit_cast<int64_t>(Canonical(row.Real(field))))));
  } else if (kind == TypeKind::kDecimal) {
    out.AppendRaw(ToOrdered(static_cast<int64_t>(row.Unscaled(field) >> 64)));
    out.AppendRaw(std::byteswap(static_cast<uint64_t>(row.Unscaled(field))));
  } else if (type.IsNested()) {
    EncodeNested(row.Nested(field), type, out);
  } else {
    out.AppendRaw(ToOrdered(row.Int(field)));
  }
  return true;
}

// A struct is its fields in turn. In a list, a byte before each element says that there is one
// more.
[[gnu::noinline]] void EncodeNested(TupleView nested, const Type& type, ByteBuffer& out) {
  const bool is_list = type.kind == TypeKind::kList;
  for (size_t i = 0; i < nested.Count(); ++i) {
    if (is_list) out.Append(kPresent);
    EncodeField(nested, i, type.TypeAt(i), out);
  }
  if (is_list) out.Append(kNull);
}

void DecodeNested(const char*& at, const Type& type, TupleWriter& out, size_t field);

void DecodeField(const char*& at, const Type& type, TupleWriter& out, size_t field) {
  if (*at++ == kNull) return;
  const TypeKind kind = type.kind;
  if (type.IsNested()) return DecodeNested(at, type, out, field);
  if (kind == TypeKind::kString || kind == TypeKind::kBinary)
    return out.SetText(field, DecodeText(at));
  const int64_t number = FromOrdered(at);
  at += sizeof number;
  if (kind == TypeKind::kDecimal) {
    out.SetUnscaled(field, (Int128{number} << 64) | std::byteswap(LoadBytes<uint64_t>(at)));
    at += sizeof(uint64_t);
  } else {
    const bool is_real = kind == TypeKind::kFloat || kind == TypeKind::kDouble;
    out.SetInt(field, is_real ? FlipNegative(number) : number);
  }
}

[[gnu::noinline]] void DecodeNested(const char*& at, const Type& type, TupleWriter& out,
                                    size_t field) {
  TupleWriter nested;
  if (type.kind == TypeKind::kStruct) {
    nested.Reset(type.children.size());
    for (size_t i = 0; i < type.children.size(); ++i) DecodeField(at, type.TypeAt(i), nested, i);
    return out.SetNested(field, nested.View());
  }
  // A tuple starts with its number of fields, so the elements are decoded before they are joined.
  std::deque<TupleWriter> elements;
  while (*at++ == kPresent) {
    elements.emplace_back().Reset(1);
    DecodeField(at, type.TypeAt(0), elements.back(), 0);
  }
  nested.Reset(elements.size());
  for (size_t i = 0; i < elements.size(); ++i)
    CopyField(elements[i].View(), 0, type.TypeAt(0), nested, i);
  out.SetNested(field, nested.View());
}

// Equal maps may hold their entries in any order.
bool HasMap(const Type& type) {
  return type.kind == TypeKind::kMap || std::ranges::any_of(type.children, HasMap, &Field::type);
}

}  // namespace

Result<KeyCodec> KeyCodec::For(Schema schema) {
  for (const Field& field : schema) {
    if (HasMap(field.type)) {
      return Invalid(
          "'{}' is a {}, and a map cannot be part of a key. Use a column of another type",
          field.name, ToString(field.type));
    }
  }
  KeyCodec codec;
  codec.is_one_text_ = schema.size() == 1 && schema[0].type.kind == TypeKind::kString;
  codec.are_all_integers_ = std::ranges::all_of(schema, [](const Field& field) {
    const TypeKind kind = field.type.kind;
    return field.type.FitsSlot() && kind != TypeKind::kFloat && kind != TypeKind::kDouble;
  });
  codec.schema_ = std::move(schema);
  return codec;
}

[[gnu::flatten]] bool KeyCodec::Encode(TupleView row, std::span<const size_t> fields,
                                       ByteBuffer& out) const {
  if (fields.size() != 1 || row.IsNull(fields.front())) return EncodeAny(row, fields, out);
  if (is_one_text_) {
    EncodeText(row.Text(fields.front()), out);
  } else if (are_all_integers_) {
    EncodeInteger(row.Int(fields.front()), out);
  } else {
    EncodeAny(row, fields, out);
  }
  return true;
}

[[gnu::noinline, gnu::flatten]] bool KeyCodec::EncodeAny(TupleView row,
                                                         std::span<const size_t> fields,
                                                         ByteBuffer& out) const {
  // An empty key stands for an unusable one.
  if (fields.empty()) out.Append(kNull);
  bool complete = true;
  for (size_t i = 0; i < fields.size(); ++i) {
    complete &= EncodeField(row, fields[i], schema_[i].type, out);
  }
  return complete;
}

bool KeyCodec::Encode(TupleView key, ByteBuffer& out) const {
  if (schema_.empty()) return EncodeAny(key, {}, out);
  bool complete = true;
  for (size_t i = 0; i < schema_.size(); ++i) {
    if (are_all_integers_ && !key.IsNull(i)) {
      EncodeInteger(key.Int(i), out);
    } else {
      complete &= EncodeField(key, i, schema_[i].type, out);
    }
  }
  return complete;
}

TupleView KeyCodec::Decode(std::string_view key, TupleWriter& out) const {
  out.Reset(schema_.size());
  const char* at = key.begin();
  const size_t count = schema_.size();
  for (size_t i = 0; i < count; ++i) {
    if (!are_all_integers_) {
      DecodeField(at, schema_[i].type, out, i);
    } else if (*at++ != kNull) {
      out.SetInt(i, FromOrdered(at));
      at += sizeof(int64_t);
    }
  }
  return out.View();
}

}  // namespace tailrace
