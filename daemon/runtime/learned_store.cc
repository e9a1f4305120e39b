#include "daemon/runtime/learned_store.h"

#include "common/base/crash_points.h"
#include "common/base/json.h"
#include "common/ports/sealed_file.h"
#include "engine/checkpoint/file_names.h"

namespace tailrace {
namespace {

constexpr FileFormat kLearnedFormat{"learned", 1};
using LearnedNumber = SequenceNumber<struct LearnedTag>;

std::string LearnedPath(int64_t number) { return "learned/" + NumberName(LearnedNumber(number)); }

Type* InnermostOf(Type* type) {
  while (type->IsNested() && type->kind != TypeKind::kStruct) type = &type->children.back().type;
  return type;
}

// In the type of a column with `fields`, `string` stands for their struct.
Json EncodeColumns(const std::vector<ColumnOptions>& columns) {
  Json all = Json::array();
  for (const ColumnOptions& column : columns) {
    Type type = column.field.type;
    Json& one = all.emplace_back(Json{{"name", column.field.name}, {"field", column.path[0]}});
    if (column.from == RecordPart::kRest) one["rest"] = true;
    if (!column.members.empty()) {
      one["fields"] = EncodeColumns(column.members);
      *InnermostOf(&type) = Type();
    }
    one["type"] = ToString(type);
  }
  return all;
}

Result<std::vector<ColumnOptions>> DecodeColumns(const Json& all) {
  std::vector<ColumnOptions> columns;
  for (const Json& one : all) {
    ColumnOptions& column = columns.emplace_back();
    column.field.name = one.at("name");
    column.field.type = TRY(ParseType(one.at("type").get<std::string>()));
    column.path = {one.at("field").get<std::string>()};
    column.is_learned = true;
    if (one.value("rest", false)) column.from = RecordPart::kRest;
    if (!one.contains("fields")) continue;
    column.members = TRY(DecodeColumns(one["fields"]));
    *InnermostOf(&column.field.type) = Type::Struct(FieldsOf(column.members));
  }
  return columns;
}

}  // namespace

Result<PipelineConfig> LoadLearnedPipeline(const std::string& file, Storage& storage) {
  PipelineConfig config = TRY(LoadPipeline(file));
  if (!config.Learns()) return config;
  return config.With(TRY(LearnedStore(storage, config.spec.checkpoint).ReadLatest()).inputs);
}

std::string EncodeLearned(const LearnedInputs& inputs) {
  Json json = {{"columns", Json::object()}, {"topics", inputs.topics}};
  for (const auto& [source, columns] : inputs.columns)
    json["columns"][source] = EncodeColumns(columns);
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Result<LearnedStore::Version> LearnedStore::ReadLatest() const {
  const auto numbers = TRY(ListNumbers<LearnedNumber>(storage_, checkpoint_ + "/learned"));
  if (numbers.empty()) return {};
  Version version{numbers.back().Value()};
  const std::string path = checkpoint_ + "/" + LearnedPath(version.number);
  const std::string body = TRY(ReadSealed(storage_, path, kLearnedFormat)).body;
  return CatchJsonErrors(path, [&]() -> Result<Version> {
    const Json json = ParseJson(body);
    json.at("topics").get_to(version.inputs.topics);
    for (const auto& [source, columns] : json.at("columns").items())
      version.inputs.columns[source] = TRY(At(path, DecodeColumns(columns)));
    return std::move(version);
  });
}

Result<bool> LearnedStore::HasAfter(int64_t number) const {
  return storage_.Exists(checkpoint_ + "/" + LearnedPath(number + 1));
}

Status LearnedStore::Create(const Version& version) const {
  TRY(CreateSealed(storage_, checkpoint_, LearnedPath(version.number), kLearnedFormat,
                   EncodeLearned(version.inputs)));
  CrashPoint("inputs-learned");
  return {};
}

}  // namespace tailrace
