#include "connectors/formats/writer_schema.h"

#include <algorithm>
#include <set>

#include "common/row/row_json.h"
#include "connectors/formats/column_learner.h"

namespace tailrace {
namespace {

const Type* TypeAtPath(const Schema& fields, std::span<const std::string> path) {
  const auto field = std::ranges::find(fields, path[0], &Field::name);
  if (field == fields.end()) return nullptr;
  return path.size() == 1 ? &field->type : TypeAtPath(field->type.children, path.subspan(1));
}

// Of the learned columns that have one path, only the first that holds the field's type stays in
// the value. If none does, the first stays, and judges each value.
void ChooseColumns(const Schema& fields, std::vector<ColumnOptions>& columns) {
  std::set<std::vector<std::string>> taken;
  for (const bool must_hold : {true, false}) {
    for (ColumnOptions& column : columns) {
      if (!column.is_learned || !column.IsInValue()) continue;
      const Type* seen = TypeAtPath(fields, column.path);
      if (must_hold && (seen == nullptr || !Holds(column.field.type, *seen))) continue;
      column.is_learned = false;
      if (!taken.insert(column.path).second) column.from = RecordPart::kBytes;
      while (seen != nullptr && seen->IsNested() && seen->kind != TypeKind::kStruct)
        seen = &seen->children.back().type;
      ChooseColumns(seen == nullptr ? Schema() : seen->children, column.members);
    }
  }
}

bool HasValues(TupleView tuple, const Type& type) {
  for (size_t i = 0; i < tuple.Count(); ++i) {
    const Type& part = type.TypeAt(i);
    if (!tuple.IsNull(i) && (part.kind != TypeKind::kStruct || HasValues(tuple.Nested(i), part)))
      return true;
  }
  return false;
}

class OneSchemaDecoder : public Decoder {
 public:
  OneSchemaDecoder(std::shared_ptr<const WriterSchema> schema, const DecodeOptions& options)
      : Decoder(options.columns), schema_(std::move(schema)) {}

  Status Prepare(const DecodeOptions& options) {
    DecodeOptions plain{.format = options.format, .columns = options.columns};
    plain.is_change_event = options.is_change_event;
    if (options.learner || options.on_passed_over || KeepsRest()) {
      TRY(FindMembers(options.is_change_event));
      const Schema fields = schema_->Fields(root_);
      is_outgrown_ = options.learner && LearnFields(options, fields, true);
      ChooseColumns(fields, plain.columns);
      TRY(FindUnread(fields, TRY(RootFor(plain.columns, options.is_change_event)), options));
    }
    for (ColumnOptions& column : plain.columns) {
      if (column.from == RecordPart::kRest) column.from = RecordPart::kBytes;
    }
    plain.on_unknown_number = [keeps_all = options.learner || KeepsRest(),
                               report = options.on_passed_over](const std::string& path) {
      if (report && !keeps_all) report(path);
      return !keeps_all;
    };
    values_ = TRY(schema_->NewDecoder(plain));
    return {};
  }

 private:
  Status FindUnread(const Schema& fields, const Member& root, const DecodeOptions& options) {
    if (!KeepsRest()) {
      for (const std::string& path : PathsOfUnread(fields, root)) ReportPassedOver(options, path);
      return {};
    }
    unread_ = Type::Struct(UnreadAmong(fields, root));
    if (unread_.children.empty()) return {};
    rest_ = TRY(schema_->NewDecoder({options.format, ColumnsNamedAs(unread_.children)}));
    rest_as_json_ = RowJsonWriter(unread_.children);
    return {};
  }

  bool Decode(std::string_view record) override {
    if (is_outgrown_) return Defer();
    if (!DecodeWith(*values_, record)) return false;
    if (!rest_) return true;
    const std::optional<TupleView> rest = DecodeApart(*rest_, record);
    if (rest && HasValues(*rest, unread_)) SetRest(rest_as_json_.ToString(*rest));
    return rest.has_value();
  }

  std::shared_ptr<const WriterSchema> schema_;
  bool is_outgrown_ = false;
  std::unique_ptr<Decoder> values_;
  Type unread_;
  std::unique_ptr<Decoder> rest_;
  RowJsonWriter rest_as_json_{{}};
};

}  // namespace

Result<std::unique_ptr<Decoder>> MakeDecoderOf(std::shared_ptr<const WriterSchema> schema,
                                               const DecodeOptions& options) {
  auto decoder = std::make_unique<OneSchemaDecoder>(std::move(schema), options);
  TRY(decoder->Prepare(options));
  return decoder;
}

bool LearnFields(const DecodeOptions& options, const Schema& fields, bool are_declared) {
  const auto evidence =
      are_declared ? ColumnLearner::Evidence::kSchema : ColumnLearner::Evidence::kValues;
  if (!options.is_change_event)
    return options.learner->Learn(fields, evidence) && !options.is_survey;
  bool has_grown = false;
  for (const auto& [name, type] : fields) {
    if ((name == "after" || name == "before") && type.kind == TypeKind::kStruct)
      has_grown = options.learner->Learn(type.children, evidence);
  }
  return has_grown && !options.is_survey;
}

void ReportPassedOver(const DecodeOptions& options, std::string_view path) {
  if (options.is_change_event) path.remove_prefix(path.find('.') + 1);
  if (options.on_passed_over) options.on_passed_over(std::string(path));
}

}  // namespace tailrace
