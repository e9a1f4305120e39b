#include "connectors/formats/avro.h"

#include <algorithm>

#include "common/base/random.h"
#include "common/row/tuple.h"
#include "connectors/formats/avro_blocks.h"
#include "connectors/formats/avro_bytes.h"

namespace tailrace::avro {
namespace {

constexpr std::string_view kMagic = "Obj\x01";

template <class Real>
void WriteReal(const Json& datum, ByteBuffer& out) {
  out.AppendRaw(datum.get<Real>());
}

void WriteSimple(const std::string& type, const Json& datum, ByteBuffer& out) {
  if (type == "string") return AppendString(datum.get_ref<const std::string&>(), out);
  if (type == "boolean") return out.Append(static_cast<char>(datum.get<bool>()));
  if (type == "float") return WriteReal<float>(datum, out);
  if (type == "double") return WriteReal<double>(datum, out);
  if (type == "int" || type == "long") return AppendLong(datum.get<int64_t>(), out);
  if (type == "null") return;
  const Json::binary_t& bytes = datum.get_binary();
  if (type == "bytes") AppendLong(std::ssize(bytes), out);
  out.Append({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

void WriteDatum(const Json& schema, const Json& datum, ByteBuffer& out) {
  const std::string type = TypeOf(schema);
  if (type == "union") {
    const auto branch = std::ranges::find_if(
        schema, [&](const Json& choice) { return (TypeOf(choice) == "null") == datum.is_null(); });
    AppendLong(branch - schema.begin(), out);
    WriteDatum(schema.at(branch - schema.begin()), datum, out);
  } else if (type == "record") {
    const Json absent;
    for (const Json& field : schema.at("fields")) {
      const auto found = datum.find(field.at("name").get_ref<const std::string&>());
      WriteDatum(field.at("type"), found == datum.end() ? absent : *found, out);
    }
  } else if (type == "array") {
    if (!datum.empty()) AppendLong(std::ssize(datum), out);
    for (const Json& item : datum) WriteDatum(schema.at("items"), item, out);
    AppendLong(0, out);
  } else {
    WriteSimple(type, datum, out);
  }
}

class Input {
 public:
  Input(std::string_view path, std::string_view bytes) : path_(path), rest_(bytes) {}

  Result<std::string_view> Take(uint64_t size) {
    if (size > rest_.size()) return Damaged(path_, "it ends too early");
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  Result<int64_t> Long() {
    if (const std::optional<int64_t> value = TakeLong(rest_)) return *value;
    return Damaged(path_, rest_.empty() ? "it ends too early" : "a number is too long");
  }

  Result<std::string_view> String() { return Take(TRY(Long())); }

  /// Calls `read` for each item of an array or a map.
  template <class Read>
  Status Items(Read read) {
    for (int64_t count = TRY(Long()); count != 0; count = TRY(Long())) {
      // A negative count is followed by the block's size.
      if (count < 0) TRY(Long());
      TRY(Repeat(count < 0 ? -static_cast<uint64_t>(count) : count, read));
    }
    return {};
  }

  template <class Read>
  Status Repeat(uint64_t count, Read read) {
    if (count > rest_.size()) return Damaged(path_, "it counts more items than it has bytes");
    for (; count > 0; --count) TRY(read());
    return {};
  }

  Result<Json> Datum(const Json& named, const NamedTypes& names, int depth = 0) {
    if (depth > kDeepestValue) return Damaged(path_, "its values nest too deeply");
    const Json& schema = names.Resolve(named);
    const std::string type = TypeOf(schema);
    if (type == "union") return Datum(schema.at(TRY(Long())), names, depth + 1);
    if (type == "record") return Record(schema, names, depth);
    if (type != "array" && type != "map") return Simple(schema, type);
    const bool is_map = type == "map";
    Json items = is_map ? Json::object() : Json::array();
    TRY(Items([&]() -> Status {
      Json& item = is_map ? items[std::string(TRY(String()))] : items.emplace_back();
      item = TRY(Datum(schema.at(is_map ? "values" : "items"), names, depth + 1));
      return {};
    }));
    return items;
  }

 private:
  Result<Json> Record(const Json& schema, const NamedTypes& names, int depth) {
    Json record = Json::object();
    for (const Json& field : schema.at("fields")) {
      record[field.at("name").get_ref<const std::string&>()] =
          TRY(Datum(field.at("type"), names, depth + 1));
    }
    return record;
  }

  Result<Json> Simple(const Json& schema, const std::string& type) {
    if (type == "null") return Json();
    if (type == "int" || type == "long") return Json(TRY(Long()));
    if (type == "string") return Json(TRY(String()));
    if (type == "boolean") return Json(TRY(Take(1))[0] != 0);
    if (type == "float") return Json(LoadBytes<float>(&TRY(Take(sizeof(float))).front()));
    if (type == "double") return Json(LoadBytes<double>(&TRY(Take(sizeof(double))).front()));
    if (type == "enum") return schema.at("symbols").at(TRY(Long()));
    if (type != "bytes" && type != "fixed")
      return Damaged(path_, "its schema has the unknown type " + type);
    const std::string_view bytes = TRY(type == "bytes" ? String() : Take(schema.at("size")));
    return Json::binary({bytes.begin(), bytes.end()});
  }

  std::string_view path_;
  std::string_view rest_;
};

Result<Container> ReadAll(std::string_view path, std::string_view bytes) {
  if (!IsContainer(bytes)) return Damaged(path, "it is no Avro container");
  const FileInMemory file{std::string(bytes)};
  BlockReader blocks(std::string(path), file, bytes.size());
  const std::optional<std::string> schema = TRY(blocks.ReadHeader());
  if (!schema) return Damaged(path, "it ends too early");
  Container container{ParseJson(*schema)};
  const NamedTypes names(container.schema);
  while (const std::optional<int64_t> count = TRY(blocks.NextBlock())) {
    const std::string content = TRY(blocks.Content());
    Input block(path, content);
    TRY(block.Repeat(*count, [&]() -> Status {
      container.records.push_back(TRY(block.Datum(container.schema, names)));
      return {};
    }));
  }
  if (!blocks.IsAtEnd()) return Damaged(path, "it ends too early");
  return container;
}

}  // namespace

std::string TypeOf(const Json& schema) {
  if (schema.is_array()) return "union";
  return schema.is_object() ? TypeOf(schema.at("type")) : schema.get<std::string>();
}

void NamedTypes::Collect(const Json& schema, std::string space) {
  if (schema.is_object()) space = schema.value("namespace", space);
  const auto type = schema.is_object() ? schema.find("type") : schema.end();
  if (type != schema.end() && (*type == "record" || *type == "fixed" || *type == "enum")) {
    const std::string name = schema.at("name");
    types_.emplace(name, &schema);
    types_.emplace(space + "." + name, &schema);
  }
  if (schema.is_array()) {
    for (const Json& inner : schema) Collect(inner, space);
  }
  for (const char* key : {"type", "fields", "items", "values"}) {
    if (schema.contains(key)) Collect(schema[key], space);
  }
}

const Json& NamedTypes::Resolve(const Json& schema) const {
  const auto found =
      schema.is_string() ? types_.find(schema.get_ref<const std::string&>()) : types_.end();
  return found == types_.end() ? schema : *found->second;
}

std::string WriteContainer(const Json& schema, const std::vector<Json>& records,
                           std::map<std::string, std::string> metadata) {
  metadata["avro.schema"] = schema.dump();
  metadata["avro.codec"] = "null";
  ByteBuffer out;
  out.Append(kMagic);
  AppendLong(std::ssize(metadata), out);
  for (const auto& [key, value] : metadata) {
    AppendString(key, out);
    AppendString(value, out);
  }
  AppendLong(0, out);
  const std::string sync = fmt::format("{:016x}", RandomBits());
  out.Append(sync);
  if (records.empty()) return std::string(out.View());

  ByteBuffer block;
  for (const Json& record : records) WriteDatum(schema, record, block);
  AppendLong(std::ssize(records), out);
  AppendString(block.View(), out);
  return std::string(out.View()) + sync;
}

bool IsContainer(std::string_view bytes) { return bytes.starts_with(kMagic); }

Result<Container> ReadContainer(std::string_view path, std::string_view bytes) {
  return CatchJsonErrors(path, [&] { return ReadAll(path, bytes); });
}

}  // namespace tailrace::avro
