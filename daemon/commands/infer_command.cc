#include <ranges>

#include <fmt/ranges.h>

#include "common/base/limits.h"
#include "common/base/log.h"
#include "common/base/suggest.h"
#include "config/schema_text.h"
#include "connectors/file/file_source.h"
#include "connectors/formats/csv_decoder.h"
#include "connectors/formats/json_splitter.h"
#include "connectors/formats/parquet_reader.h"
#include "connectors/storage/any_storage.h"
#include "daemon/commands/commands.h"
#include "daemon/runtime/sampling.h"

namespace tailrace {
namespace {

ColumnOptions TextColumn(const std::string& name) { return {{name}, {name}}; }

class Inference {
 public:
  Inference(SourceConfig source, size_t sample) : source_(std::move(source)), sample_(sample) {
    // A decoder needs a column, though only the records themselves are of interest.
    source_.decode.columns = {TextColumn("\x01")};
  }

  Result<std::string> Run(bool may_choose_format) {
    if (const auto* file = std::get_if<FileSourceOptions>(&source_.connector))
      TRY(InspectFile(*file, may_choose_format));
    const std::vector<GuessedColumn> columns = TRY(Guess());
    if (columns.empty()) {
      return Failed("{}. Check the place and the `format`, or write the schema by hand",
                    used_ + unusable_ == 0 ? "there are no records to go by"
                                           : "none of the records has any columns");
    }
    std::string origin =
        used_ == 0 ? "# As its data declares it" : fmt::format("# From {} records", used_);
    if (unusable_ > 0) origin += fmt::format("; {} more do not decode", unusable_);
    return fmt::format("{}\n{}{}", origin, settings_, SchemaAsYaml(columns));
  }

 private:
  Status InspectFile(const FileSourceOptions& options, bool may_choose_format) {
    RecordFormat& format = source_.decode.format;
    first_file_ = TRY(FirstFileOf(options));
    if (may_choose_format) format = FormatByName(first_file_);
    if (format != RecordFormat::kParquet && format != RecordFormat::kAvro)
      start_ = TRY(ReadTextStart(first_file_, options.encoding));
    const size_t first = start_.find_first_not_of(" \t\r\n");
    if (may_choose_format && first != std::string::npos && start_[first] != '{' &&
        start_[first] != '[') {
      format = RecordFormat::kCsv;
    }
    if (may_choose_format && format != FormatByName(options.path))
      settings_ +=
          fmt::format("format: {}\n",
                      std::array{"json", "csv", "avro", "parquet"}.at(static_cast<size_t>(format)));
    return {};
  }

  Result<size_t> Read(size_t count, const std::function<void(const SampledRecord&)>& visit) const {
    return Sample({source_, "infer", "sample", count}, [&](const SampledRecord& sampled) {
      if (!sampled.record.is_tombstone) visit(sampled);
    });
  }

  Result<std::vector<GuessedColumn>> Guess() {
    const RecordFormat format = source_.decode.format;
    if (format == RecordFormat::kJson) return GuessJson();
    if (format == RecordFormat::kCsv) return GuessCsv();
    if (format == RecordFormat::kRaw) return Invalid("`format: raw` needs no schema. Leave it out");
    if (format != RecordFormat::kParquet) return ReadDeclaredSchemas();
    AnyStorage storage;
    return ColumnsOf(
        TRY(OpenParquet(storage, first_file_, [](const auto&) { return true; }))->Columns());
  }

  Result<std::vector<GuessedColumn>> GuessJson() {
    std::vector<std::string>& path = source_.decode.json_records;
    const std::optional<std::string> array = JsonSplitter::OnlyArrayIn(start_);
    if (array && path.empty()) {
      path = {*array};
      // Without the setting, the array is found by the columns that it has.
      if (!array->contains('.'))
        settings_ += fmt::format("json: {{records: {}}}\n", AsYamlText(*array));
    }
    SchemaGuess guess;
    TRY(Read(sample_, [&](const SampledRecord& sampled) {
      ++(guess.AddJson(sampled.record.raw) ? used_ : unusable_);
    }));
    return guess.Columns();
  }

  Status FindCsvColumns() {
    constexpr size_t kSampleLines = 100;
    CsvOptions& csv = source_.decode.csv;
    if (first_file_.empty()) {
      csv.header = false;
      TRY(Read(kSampleLines,
               [&](const SampledRecord& sampled) { start_.append(sampled.record.raw) += '\n'; }));
    }
    const auto [delimiter, first_row] = GuessCsvShape(start_, csv);
    if (!csv.header && delimiter != csv.delimiter.value_or(','))
      settings_ += fmt::format("csv: {{delimiter: {}}}\n", AsYamlText({delimiter}));
    csv.delimiter = delimiter;
    std::vector<std::string> names = csv.header ? first_row : csv.columns;
    for (size_t i = names.size(); i < first_row.size() && csv.columns.empty(); ++i)
      names.push_back(fmt::format("column{}", i + 1));
    std::erase(names, "");
    source_.decode.columns =
        names | std::views::transform(TextColumn) | std::ranges::to<std::vector>();
    return {};
  }

  Result<std::vector<GuessedColumn>> GuessCsv() {
    TRY(FindCsvColumns());
    SchemaGuess guess;
    if (source_.decode.columns.empty()) return guess.Columns();
    TRY(Read(sample_, [&](const SampledRecord& sampled) {
      if (sampled.rejection == nullptr)
        guess.AddTexts(source_.decode.columns, sampled.row, source_.decode.csv);
      ++(sampled.rejection == nullptr ? used_ : unusable_);
    }));
    return guess.Columns();
  }

  // The fields of all schemas in the sample. Those that need two columns get the first.
  Result<std::vector<GuessedColumn>> ReadDeclaredSchemas() {
    const auto learner = std::make_shared<ColumnLearner>(std::vector<ColumnOptions>(), true,
                                                         ColumnLearner::Rules{kMostColumns});
    source_.decode.columns.clear();
    source_.decode.learner = learner;
    source_.decode.is_survey = true;
    TRY(Read(sample_, [&](const SampledRecord& sampled) {
      unusable_ += sampled.rejection == nullptr ? 0 : 1;
    }));
    std::vector<ColumnOptions> columns = learner->Learned();
    std::erase_if(columns,
                  [](const ColumnOptions& column) { return column.field.name != column.path[0]; });
    return ColumnsOf(FieldsOf(columns));
  }

  SourceConfig source_;
  size_t sample_;
  std::string first_file_;
  /// The first lines of the data.
  std::string start_;
  /// What the source needs besides its schema.
  std::string settings_;
  size_t used_ = 0;
  size_t unusable_ = 0;
};

Result<SourceConfig> ChooseSource(const InferOptions& options) {
  const std::map<std::string, SourceConfig> sources = TRY(LoadSourcesWithoutColumns(options.path));
  if (!options.source.empty()) return *TRY(FindNamed(sources, "source", options.source));
  if (sources.size() == 1) return sources.begin()->second;
  return Invalid("{} has the sources {}. Choose one with --source", options.path,
                 fmt::join(std::views::keys(sources), ", "));
}

}  // namespace

Status InferCommand(const InferOptions& options) {
  log::SetLevel(log::Level::kWarning);
  const bool is_pipeline = options.path.ends_with(".yaml") || options.path.ends_with(".yml");
  if (!is_pipeline && !options.source.empty())
    return Invalid("--source is for a pipeline file, whose name ends with .yaml. Remove it");
  SourceConfig source{FileSourceOptions{options.path}};
  if (is_pipeline) source = TRY(ChooseSource(options));
  Inference inference(std::move(source), options.sample);
  fmt::print("{}", TRY(inference.Run(!is_pipeline)));
  return {};
}

}  // namespace tailrace
