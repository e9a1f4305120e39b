#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include "any.h"
#include "link.h"
#include "types.h"

namespace tailrace {
namespace detail {

/// Reads one field as T, from any column type that T holds.
template <class T>
class FieldReader {
 public:
  FieldReader(size_t field, std::string_view label, std::string_view type) : field_(field) {
    is_integer_ = type == "int32" || type == "int64";
    if (!Accepts(type)) {
      throw HandlerError(std::string(label) + " has the type " + std::string(type) +
                         ", but the handler reads it as " + WantedName() +
                         ". Change the column's type, or name another column");
    }
    if (type.starts_with("decimal")) {
      std::from_chars(type.data() + type.find(',') + 1, type.data() + type.size(), scale_);
    }
  }

  std::optional<T> Read(TupleView tuple) const {
    if (tuple.IsNull(field_)) return std::nullopt;
    if constexpr (std::same_as<T, std::string_view>) {
      return tuple.Text(field_);
    } else if constexpr (std::same_as<T, double>) {
      return is_integer_ ? static_cast<double>(tuple.Int(field_)) : tuple.Real(field_);
    } else if constexpr (std::same_as<T, Decimal>) {
      return Decimal(is_integer_ ? tuple.Int(field_) : tuple.Unscaled(field_), scale_);
    } else {
      return Codec<T>::Read(tuple, field_);
    }
  }

 private:
  static std::string WantedName() {
    if constexpr (std::same_as<T, std::string_view>) {
      return "string";
    } else {
      return std::same_as<T, Decimal> ? "decimal" : Codec<T>::Name();
    }
  }

  bool Accepts(std::string_view type) const {
    if (std::same_as<T, Decimal>) return is_integer_ || type.starts_with("decimal");
    if (std::same_as<T, double> && (is_integer_ || type == "float")) return true;
    return type == WantedName() || (is_integer_ && WantedName() == "int64");
  }

  size_t field_;
  bool is_integer_ = false;
  int scale_ = 0;
};

inline Timestamp ToTimestamp(int64_t micros) { return Timestamp(Duration(micros)); }

}  // namespace detail

/// One of the operator's inputs, from Setup::Input or Setup::InitialState.
class Input {
 public:
  bool operator==(const Input&) const = default;

 private:
  friend class Context;
  friend class Row;
  friend class Setup;
  explicit Input(int32_t index) : index_(index) {}

  int32_t index_;
};

/// A column of one input, from Setup::Column. A Column<std::string_view> copies nothing, and its
/// values last until the callback returns.
template <class T>
class Column : public detail::FieldReader<T> {
 public:
  Column(Input input, size_t field, std::string_view label, std::string_view type)
      : detail::FieldReader<T>(field, label, type), input_(input) {}

 private:
  friend class Row;
  Input input_;
};

/// A column of any type, from Setup::Columns.
class AnyColumn {
 public:
  AnyColumn(Input input, size_t field, ColumnInfo info, bool is_in_key)
      : input_(input), field_(field), info_(std::move(info)), is_in_key_(is_in_key) {}

  const std::string& Name() const { return info_.name; }
  const ColumnType& Type() const { return info_.type; }
  bool IsInKey() const { return is_in_key_; }

 private:
  friend class Row;
  Input input_;
  size_t field_;
  ColumnInfo info_;
  bool is_in_key_;
};

/// A column of the operator's key, from Setup::Key.
template <class T>
class KeyColumn : public detail::FieldReader<T> {
 public:
  using detail::FieldReader<T>::FieldReader;
};

/// One input row. It lasts until the callback returns.
class Row {
 public:
  explicit Row(const TailraceRow& row) : row_(&row) {}

  /// Empty for a null.
  template <class T>
  std::optional<T> operator[](const Column<T>& column) const {
    return column.Read(TupleOf(column.input_));
  }

  Any operator[](const AnyColumn& column) const {
    return column.Type().Read(TupleOf(column.input_), column.field_);
  }

  /// Timestamp::min() if the input has no `event_time`.
  Timestamp EventTime() const { return detail::ToTimestamp(row_->event_time); }
  tailrace::Input Input() const { return tailrace::Input(row_->input); }
  /// Whether it deletes its key. Its other columns may be null.
  bool IsTombstone() const { return row_->is_tombstone != 0; }
  /// The whole row, as a struct of its input's columns.
  Nested AsStruct() const { return {std::string(detail::FromAbi(row_->tuple))}; }
  /// The same without a copy. Its fields are in the order of Setup::Columns.
  TupleView AsTuple() const { return TupleView(detail::FromAbi(row_->tuple)); }

 private:
  friend class RowOutput;

  TupleView TupleOf(tailrace::Input expected) const {
    if (Input() != expected) ThrowOtherInput();
    return TupleView(detail::FromAbi(row_->tuple));
  }

  [[noreturn, gnu::cold, gnu::noinline]] static void ThrowOtherInput() {
    throw HandlerError(
        "a row was used with a column or output of another input. Check row.Input() first");
  }

  const TailraceRow* row_;
};

/// Emits rows made of the key's columns, then T's. They leave once the callback has returned.
template <class T>
class Output {
 public:
  Output(detail::Link& link, int32_t index, detail::Whole<T> format = {})
      : link_(&link), index_(index), format_(std::move(format)) {}

  void Emit(const T& value) const {
    link_->Call(&TailraceHost::emit, index_,
                detail::ToAbi(format_.Write(link_->value_scratch, value)));
  }
  /// These two emit a tombstone, which deletes its key in a keyed table or a topic. In the first,
  /// all columns but the key's are null.
  void Delete() const { link_->Call(&TailraceHost::emit_tombstone, index_, TailraceBytes{}); }
  void Delete(const T& value) const {
    link_->Call(&TailraceHost::emit_tombstone, index_,
                detail::ToAbi(format_.Write(link_->value_scratch, value)));
  }
  /// For a value that is encoded already. Nothing checks that it has T's columns.
  void EmitTuple(TupleView value, bool is_tombstone = false) const {
    link_->Call(is_tombstone ? &TailraceHost::emit_tombstone : &TailraceHost::emit, index_,
                detail::ToAbi(value));
  }

 private:
  detail::Link* link_;
  int32_t index_;
  [[no_unique_address]] detail::Whole<T> format_;
};

/// Passes the rows of one input on whole.
class RowOutput {
 public:
  RowOutput(detail::Link& link, int32_t index, Input input)
      : link_(&link), index_(index), input_(input) {}

  /// A tombstone stays one.
  void Emit(const Row& row) const {
    if (row.IsTombstone()) return Delete(row);
    link_->Call(&TailraceHost::emit, index_, detail::ToAbi(row.TupleOf(input_)));
  }
  /// As Output::Delete.
  void Delete() const { link_->Call(&TailraceHost::emit_tombstone, index_, TailraceBytes{}); }
  void Delete(const Row& row) const {
    link_->Call(&TailraceHost::emit_tombstone, index_, detail::ToAbi(row.TupleOf(input_)));
  }
  /// For a row that is encoded already. Nothing checks that it has the input's columns.
  void EmitTuple(TupleView row, bool is_tombstone = false) const {
    link_->Call(is_tombstone ? &TailraceHost::emit_tombstone : &TailraceHost::emit, index_,
                detail::ToAbi(row));
  }

 private:
  detail::Link* link_;
  int32_t index_;
  Input input_;
};

}  // namespace tailrace
