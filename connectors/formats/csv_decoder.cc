#include "connectors/formats/csv_decoder.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "common/utf8.h"

namespace tailrace {
namespace {

constexpr size_t kNone = std::string_view::npos;

std::string_view Trim(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(" \t") + 1);
  return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

// The quote that closes the field whose opening quote is at `open`.
size_t ClosingQuote(std::string_view text, size_t open) {
  size_t quote = text.find('"', open + 1);
  while (quote != kNone && text.substr(quote).starts_with("\"\""))
    quote = text.find('"', quote + 2);
  return quote;
}

class CsvDecoder : public Decoder {
 public:
  explicit CsvDecoder(const DecodeOptions& options) : Decoder(options.columns), csv_(options.csv) {}

  Status UseDeclaredColumns() {
    std::vector<std::string> names = csv_.columns;
    for (const ColumnOptions& column : columns_) {
      if (column.field.type.IsNested()) {
        return Invalid(
            "CSV cannot hold the {} of the column '{}'. Declare it a string, or use JSON",
            ToString(column.field.type), column.field.name);
      }
      if (csv_.columns.empty() && !column.IsRecordKey()) names.push_back(NameInRecord(column));
    }
    return MapColumns(names);
  }

  bool HasHeader() const override { return csv_.header; }

  int64_t CountLineFeeds(std::string_view record) const override {
    return std::ranges::count(record, '\n');
  }

  Status ReadHeader(std::string_view record) override {
    if (!Split(record)) return Invalid("the header's quotes do not match: {}", Excerpt(record));
    std::vector<std::string> names;
    names.reserve(cells_.size());
    for (const Cell& cell : cells_) names.emplace_back(Trim(Unquote(cell)));
    return MapColumns(names);
  }

  size_t FindRecordEnd(std::string_view bytes) const override {
    size_t from = 0;
    size_t end = bytes.find('\n');
    while (true) {
      const size_t quote = bytes.substr(0, end).find('"', from);
      if (quote == kNone) return end;
      // A quote within a field is an ordinary character.
      const size_t last =
          quote == 0 || bytes[quote - 1] == csv_.delimiter ? ClosingQuote(bytes, quote) : quote;
      if (last == kNone) return kNone;
      from = last + 1;
      if (end != kNone && end < from) end = bytes.find('\n', from);
    }
  }

 private:
  struct Cell {
    std::string_view text;
    bool quoted;
  };

  static std::string NameInRecord(const ColumnOptions& column) {
    return fmt::format("{}", fmt::join(column.path, "."));
  }

  Status MapColumns(const std::vector<std::string>& names) {
    width_ = names.size();
    cell_of_column_.clear();
    for (const ColumnOptions& column : columns_) {
      const std::string name = NameInRecord(column);
      if (std::ranges::count(names, name) > 1)
        return Invalid("two CSV columns are named '{}'. Rename one", name);
      cell_of_column_.push_back(
          column.IsRecordKey() ? width_ : std::ranges::find(names, name) - names.begin());
    }
    if (std::ranges::min(cell_of_column_) < width_) return {};
    return Invalid(
        "none of the CSV columns ({}) is in the schema. Check the names and `csv.delimiter`; for a "
        "file without a header, set `csv.header: false`",
        Excerpt(fmt::format("{}", fmt::join(names, " | "))));
  }

  bool Split(std::string_view record) {
    cells_.clear();
    while (true) {
      size_t end = 0;
      if (record.starts_with('"')) {
        const size_t close = ClosingQuote(record, 0);
        if (close == kNone) return false;
        cells_.push_back({record.substr(1, close - 1), true});
        end = close + 1;
      } else {
        end = std::min(record.find(csv_.delimiter), record.size());
        cells_.push_back({record.substr(0, end), false});
      }
      if (end == record.size()) return true;
      if (record[end] != csv_.delimiter) return false;
      record.remove_prefix(end + 1);
    }
  }

  std::string_view Unquote(const Cell& cell) {
    if (!cell.quoted || !cell.text.contains('"')) return cell.text;
    unquoted_.clear();
    for (size_t i = 0; i < cell.text.size(); i += cell.text[i] == '"' ? 2 : 1)
      unquoted_ += cell.text[i];
    return unquoted_;
  }

  // In a text column, quotes make any value literal.
  bool IsNull(std::string_view text, bool quoted, bool is_text) const {
    if (is_text && quoted) return false;
    if (csv_.nulls) return std::ranges::contains(*csv_.nulls, text) || (!is_text && text.empty());
    return text.empty() || (!is_text && (text == "NA" || text == "NULL" || text == "\\N"));
  }

  bool Decode(std::string_view record) override {
    if (record.ends_with('\n')) record.remove_suffix(1);
    if (record.ends_with('\r')) record.remove_suffix(1);
    if (!Split(record))
      return Reject("", "a quoted field is not closed, or has more after its closing quote");
    if (cells_.size() != width_) {
      return Reject(
          "", fmt::format("the record has {} fields, not {}{}", cells_.size(), width_,
                          csv_.header ? "" : " (`csv.columns` must name them all, in order)"));
    }

    for (size_t i = 0; i < columns_.size(); ++i) {
      if (cell_of_column_[i] == width_) continue;
      const Cell& cell = cells_[cell_of_column_[i]];
      const auto& [name, type] = columns_[i].field;
      const bool is_text = type.kind == TypeKind::kString;
      const std::string_view text = is_text ? Unquote(cell) : Trim(cell.text);
      if (IsNull(text, cell.quoted, is_text)) continue;
      if (!SetFromText(text, type, columns_[i].unit, name, row_, i)) return false;
    }
    return true;
  }

  CsvOptions csv_;
  size_t width_ = 0;
  /// `width_` for a column that records lack.
  std::vector<size_t> cell_of_column_;
  std::vector<Cell> cells_;
  std::string unquoted_;
};

}  // namespace

Result<std::unique_ptr<Decoder>> MakeCsvDecoder(const DecodeOptions& options) {
  auto decoder = std::make_unique<CsvDecoder>(options);
  TRY(decoder->UseDeclaredColumns());
  return decoder;
}

}  // namespace tailrace
