#include "codec.h"

#include "times.h"

namespace tailrace::python {
namespace {

using Kind = ColumnType::Kind;

std::optional<int64_t> AsInteger(nb::handle value) {
  if (!PyLong_Check(value.ptr()) && PyIndex_Check(value.ptr()) == 0) return std::nullopt;
  int overflow = 0;
  const int64_t number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
  if (number == -1 && PyErr_Occurred() != nullptr) nb::raise_python_error();
  return overflow == 0 ? std::optional(number) : std::nullopt;
}

std::optional<double> AsReal(nb::handle value) {
  const double number = PyFloat_AsDouble(value.ptr());
  if (number != -1 || PyErr_Occurred() == nullptr) return number;
  PyErr_Clear();
  return std::nullopt;
}

// A float is refused, since its digits are not those that were meant.
std::optional<Decimal> AsDecimal(nb::handle value, nb::handle decimal_class) {
  if (!PyLong_Check(value.ptr()) && !nb::isinstance(value, decimal_class)) return std::nullopt;
  const nb::str plain(decimal_class(value).attr("__format__")("f"));
  std::string digits = plain.c_str();
  const bool is_negative = digits.starts_with('-');
  size_t scale = 0;
  if (const size_t point = digits.find('.'); point != std::string::npos) {
    digits.resize(digits.find_last_not_of('0') + 1);
    scale = digits.erase(point, 1).size() - point;
  }
  digits.erase(0, digits.find_first_not_of("-0"));
  if (std::max(digits.size(), scale) > Decimal::kMaxDigits ||
      digits.find_first_not_of("0123456789") != std::string::npos) {
    return std::nullopt;
  }
  Int128 unscaled = 0;
  for (const char digit : digits) unscaled = (unscaled * 10) + (digit - '0');
  return Decimal(is_negative ? -unscaled : unscaled, static_cast<int>(scale));
}

bool WriteText(TupleWriter& tuple, size_t field, nb::handle value) {
  if (!PyUnicode_Check(value.ptr())) return false;
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(value.ptr(), &size);
  if (text == nullptr) nb::raise_python_error();
  tuple.SetText(field, {text, static_cast<size_t>(size)});
  return true;
}

}  // namespace

nb::object Codec::Read(TupleView tuple, size_t field) const {
  if (tuple.IsNull(field)) return fallback.is_none() ? fallback : fallback();
  switch (type.GetKind()) {
    case Kind::kBool:
      return nb::bool_(tuple.Int(field) != 0);
    case Kind::kInteger:
      return nb::int_(tuple.Int(field));
    case Kind::kReal:
      return nb::float_(tuple.Real(field));
    case Kind::kDecimal:
      return made_as(Decimal(tuple.Unscaled(field), type.Scale()).ToString().c_str());
    case Kind::kString:
      return nb::str(tuple.Text(field).data(), tuple.Text(field).size());
    case Kind::kBinary:
      return nb::bytes(tuple.Text(field).data(), tuple.Text(field).size());
    case Kind::kDate:
      return ToPython(detail::Codec<Date>::Read(tuple, field));
    case Kind::kTimestamp:
      return ToPython(detail::Codec<Timestamp>::Read(tuple, field));
    default:
      return ReadNested(tuple.Nested(field));
  }
}

nb::object Codec::ReadNested(TupleView tuple) const {
  if (type.Name().starts_with("struct")) return ReadFields(tuple);
  if (children.size() == 1) {
    nb::list items;
    for (size_t i = 0; i < tuple.Count(); ++i) items.append(children[0].Read(tuple, i));
    return items;
  }
  nb::dict entries;
  for (size_t i = 0; i < tuple.Count(); i += 2)
    entries[children[0].Read(tuple, i)] = children[1].Read(tuple, i + 1);
  return entries;
}

// As pickle does it: without __init__, and past the guard of a frozen class.
nb::object Codec::ReadFields(TupleView tuple) const {
  const bool is_dict = made_as.is_none();
  auto* record_class = reinterpret_cast<PyTypeObject*>(made_as.ptr());
  nb::object record = nb::steal(
      is_dict ? PyDict_New() : PyBaseObject_Type.tp_new(record_class, nb::tuple().ptr(), nullptr));
  if (!record.is_valid()) nb::raise_python_error();
  const auto set = is_dict ? PyDict_SetItem : PyObject_GenericSetAttr;
  for (size_t i = 0; i < children.size(); ++i) {
    if (set(record.ptr(), children[i].name.ptr(), children[i].Read(tuple, i).ptr()) < 0)
      nb::raise_python_error();
  }
  return record;
}

void Codec::Write(TupleWriter& tuple, size_t field, nb::handle value) const {
  if (value.is_none()) {
    if (refuses_none) Refuse(value);
    return;
  }
  if (TryWrite(tuple, field, value)) return;
  // This turns NumPy's arrays and scalars, and pandas's series, into Python's own types.
  if (!nb::hasattr(value, "tolist") || !TryWrite(tuple, field, value.attr("tolist")()))
    Refuse(value);
}

bool Codec::TryWrite(TupleWriter& tuple, size_t field, nb::handle value) const {
  if (type.GetKind() != Kind::kNested) {
    try {
      return WriteSimple(tuple, field, value);
    } catch (const HandlerError& error) {
      throw nb::value_error((label + ": " + error.what()).c_str());
    }
  }
  TupleWriter nested;
  if (!WriteNested(nested, value)) return false;
  tuple.SetNested(field, nested.View());
  return true;
}

bool Codec::WriteSimple(TupleWriter& tuple, size_t field, nb::handle value) const {
  const auto write = [&](const auto& converted) {
    if (converted) type.Write(tuple, field, *converted);
    return converted.has_value();
  };
  PyObject* object = value.ptr();
  switch (type.GetKind()) {
    case Kind::kBool:
      return PyBool_Check(object) && write(std::optional(object == Py_True));
    case Kind::kInteger:
      return write(AsInteger(value));
    case Kind::kReal:
      return write(AsReal(value));
    case Kind::kDecimal:
      return write(AsDecimal(value, made_as));
    case Kind::kString:
      return WriteText(tuple, field, value);
    case Kind::kDate:
      return write(AsDate(value));
    case Kind::kTimestamp:
      return write(AsTimestamp(value));
    default:
      if (!PyBytes_Check(object) && !PyByteArray_Check(object)) return false;
      const nb::bytes bytes(value);
      tuple.SetText(field, {bytes.c_str(), bytes.size()});
      return true;
  }
}

bool Codec::WriteNested(TupleWriter& nested, nb::handle value) const {
  if (type.Name().starts_with("struct")) {
    WriteFields(nested, value);
    return true;
  }
  const bool is_map = children.size() == 2;
  if (is_map ? !PyDict_Check(value.ptr())
             : !PyList_Check(value.ptr()) && !PyTuple_Check(value.ptr()))
    return false;
  // A copy, since converting an item may run code that changes the original.
  const nb::tuple items(is_map ? value.attr("items")() : nb::borrow(value));
  nested.Reset(items.size() * children.size());
  size_t next = 0;
  for (const nb::handle item : items) {
    for (size_t part = 0; part < children.size(); ++part)
      children[part].Write(nested, next++, is_map ? nb::object(item[part]) : nb::borrow(item));
  }
  return true;
}

void Codec::WriteFields(TupleWriter& tuple, nb::handle value) const {
  const bool is_dict = PyDict_Check(value.ptr());
  if (is_dict ? nb::len(value) != children.size()
              : made_as.is_none() || !nb::isinstance(value, made_as))
    Refuse(value);
  tuple.Reset(children.size());
  for (size_t i = 0; i < children.size(); ++i) {
    const Codec& child = children[i];
    child.Write(tuple, i, is_dict ? nb::object(value[child.name]) : nb::getattr(value, child.name));
  }
}

void Codec::Refuse(nb::handle value) const {
  const nb::str message = nb::str("{} is {}, which cannot hold {!r:.80}{}")
                              .format(label.c_str(), type.Name().c_str(), value,
                                      value.is_none() ? " (add `| None` to its type)" : "");
  throw nb::type_error(message.c_str());
}

}  // namespace tailrace::python
