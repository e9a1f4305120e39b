#pragma once

#include <memory>
#include <vector>

#include <nanobind/nanobind.h>
#include <tailrace/any.h>

namespace tailrace::python {

namespace nb = nanobind;

/// Converts one field between its stored form and Python's. `_types.py` builds these.
struct Codec {
  ColumnType type;
  /// The field's name, and its path for messages.
  nb::object name;
  std::string label;
  /// As in a Type.
  std::vector<Codec> children;
  /// The class of a decimal's value, or of a struct's. None makes a struct a dict.
  nb::object made_as;
  /// Makes what a null reads as. None if that is None.
  nb::object fallback;
  bool refuses_none = false;

  nb::object Read(TupleView tuple, size_t field) const;
  void Write(TupleWriter& tuple, size_t field, nb::handle value) const;
  /// Of a struct.
  nb::object ReadFields(TupleView tuple) const;
  void WriteFields(TupleWriter& tuple, nb::handle value) const;

 private:
  nb::object ReadNested(TupleView tuple) const;
  /// These return false for a value of another type.
  bool TryWrite(TupleWriter& tuple, size_t field, nb::handle value) const;
  bool WriteSimple(TupleWriter& tuple, size_t field, nb::handle value) const;
  bool WriteNested(TupleWriter& nested, nb::handle value) const;
  [[noreturn]] void Refuse(nb::handle value) const;
};

}  // namespace tailrace::python

/// Lets the SDK's state and outputs hold Python's objects.
template <>
class tailrace::detail::Whole<nanobind::object> {
 public:
  /// A codec that is no struct's stands for the one field `value`.
  explicit Whole(python::Codec codec)
      : is_struct_(codec.type.Name().starts_with("struct")), codec_(std::move(codec)) {}

  std::string Name() const {
    return is_struct_ ? codec_.type.Name() : "struct<value:" + codec_.type.Name() + ">";
  }
  nanobind::object Read(TupleView tuple) const {
    return is_struct_ ? codec_.ReadFields(tuple) : codec_.Read(tuple, 0);
  }
  TupleView Write(TupleWriter& tuple, nanobind::handle value) const {
    if (is_struct_) {
      codec_.WriteFields(tuple, value);
    } else {
      tuple.Reset(1);
      codec_.Write(tuple, 0, value);
    }
    return tuple.View();
  }

 private:
  bool is_struct_;
  python::Codec codec_;
};
