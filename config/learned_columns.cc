// Fits a pipeline to what its sources with `schema: auto` have learned so far.

#include <algorithm>
#include <ranges>

#include "config/parts.h"
#include "connectors/lake/model/row_ids.h"
#include "connectors/lake/model/table_model.h"

namespace tailrace {
namespace {

// A declared column takes the place of what was learned of its field.
void AddLearned(const std::vector<ColumnOptions>& learned, std::vector<ColumnOptions>& columns) {
  const std::vector<ColumnOptions> declared = columns;
  for (const ColumnOptions& column : learned) {
    const auto overrules = [&](const ColumnOptions& other) {
      return other.field.name == column.field.name ||
             (other.from == RecordPart::kValue && other.path[0] == column.path[0]);
    };
    if (std::ranges::none_of(declared, overrules)) columns.push_back(column);
  }
}

// Takes out the operators and sinks that the rows of unknown sources would reach.
class Pruning {
 public:
  Pruning(PipelineConfig& config, std::set<std::string> unknown)
      : config_(config), spec_(config.spec), unknown_(std::move(unknown)) {}

  void Run() {
    for (size_t before = SIZE_MAX; before != removed_.size();) {
      before = removed_.size();
      std::erase_if(spec_.operators, std::bind_front(&Pruning::RemovesOperator, this));
      for (size_t sink = spec_.sinks.size(); sink-- > 0;) RemoveIfUnknown(sink);
    }
    std::erase_if(config_.initial_states,
                  [&](const auto& entry) { return removed_.contains(entry.first); });
    spec_.is_partial = true;
  }

 private:
  bool IsUnknown(const std::string& stream) const {
    const std::string part = stream.substr(0, stream.find('.'));
    return removed_.contains(part) || (unknown_.contains(part) && !stream.ends_with(".rejected"));
  }

  bool RemovesOperator(const OperatorSpec& op) {
    auto streams = op.inputs | std::views::transform(&InputSpec::streams) | std::views::join;
    const auto is_unknown = std::bind_front(&Pruning::IsUnknown, this);
    if (std::ranges::none_of(streams, is_unknown)) return false;
    config_.is_held |= op.indexed_sink.empty() || !std::ranges::all_of(streams, is_unknown);
    removed_.insert(op.name);
    if (op.indexed_sink.empty()) config_.waiting.push_back("operator " + op.name);
    return true;
  }

  void RemoveIfUnknown(size_t index) {
    SinkSpec& sink = spec_.sinks[index];
    // Such a stream is empty as long as its part is left out.
    std::erase_if(sink.inputs, [&](const std::string& stream) {
      return IsUnknown(stream) && (stream.ends_with(".rejected") || stream.ends_with(".failed"));
    });
    const auto is_unknown = std::bind_front(&Pruning::IsUnknown, this);
    if (!sink.inputs.empty() && std::ranges::none_of(sink.inputs, is_unknown)) return;
    config_.is_held |= !std::ranges::all_of(sink.inputs, is_unknown);
    // A source may have the same name, and is not removed.
    if (!std::ranges::contains(spec_.sources, sink.name, &SourceSpec::name))
      removed_.insert(sink.name);
    std::erase_if(config_.syncs, [&](const SyncConfig& sync) { return sync.name == sink.name; });
    config_.waiting.push_back("sink " + sink.name);
    spec_.sinks.erase(spec_.sinks.begin() + static_cast<ptrdiff_t>(index));
    config_.sinks.erase(config_.sinks.begin() + static_cast<ptrdiff_t>(index));
  }

  PipelineConfig& config_;
  PipelineSpec& spec_;
  std::set<std::string> unknown_;
  std::set<std::string> removed_;
};

void FitRulesToSinks(const PipelineConfig& config, ColumnLearner::Rules& rules) {
  using Names = ColumnLearner::Rules::Names;
  for (const SinkConfig& sink : config.sinks) {
    const auto* table = std::get_if<lake::TableOptions>(&sink.connector);
    if (table != nullptr || sink.format > RecordFormat::kCsv) {
      const bool is_protobuf = sink.format == RecordFormat::kProtobuf;
      rules.names = std::max(rules.names, is_protobuf ? Names::kProtobuf : Names::kPortable);
    }
    if (table == nullptr) continue;
    for (const lake::PartitionOption& partition : table->partition_by) {
      if (!partition.from.empty()) rules.taken_names.push_back(partition.column);
    }
    rules.taken_names.insert(rules.taken_names.end(), lake::kHudiColumns.begin(),
                             lake::kHudiColumns.end());
    rules.taken_names.emplace_back(lake::kRowIdColumn);
  }
  std::ranges::sort(rules.taken_names);
  rules.taken_names.erase(std::ranges::unique(rules.taken_names).begin(), rules.taken_names.end());
  // Nothing then keeps a column's earlier values in a form that fixes their type.
  rules.may_retype = config.spec.operators.empty() && rules.names == Names::kExact;
}

}  // namespace

Status ApplyLearnedColumns(const LearnedInputs& learned, PipelineConfig& config) {
  std::set<std::string> unknown;
  for (auto&& [spec, source] : std::views::zip(config.spec.sources, config.sources)) {
    if (!source.learning) continue;
    FitRulesToSinks(config, *source.learning);
    source.is_unknown = !learned.columns.contains(spec.name);
    if (source.is_unknown) {
      unknown.insert(spec.name);
      spec.event_time.reset();
      spec.partitioned_by.clear();
      continue;
    }
    AddLearned(learned.columns.at(spec.name), source.decode.columns);
    spec.schema = FieldsOf(source.decode.columns);
    for (const std::string& column : spec.partitioned_by)
      TRY(At(spec.location + ".partitioned_by", FindColumn(spec.schema, column)));
  }
  if (!unknown.empty()) Pruning(config, std::move(unknown)).Run();
  return {};
}

}  // namespace tailrace
