#include "connectors/formats/inference.h"

#include <algorithm>
#include <bitset>
#include <regex>

#include <simdjson.h>

#include "common/base/limits.h"
#include "common/row/text_scanner.h"
#include "connectors/formats/csv_numbers.h"

namespace tailrace {
namespace {

// An object with more keys than this is taken for a map, not a struct.
constexpr size_t kMostFieldsOfStruct = 200;

/// The types that a simple value may have, the likeliest first.
enum Candidate : uint8_t {
  kAsBool,
  kAsMillis,
  kAsSeconds,
  kAsInteger,
  kAsHugeInteger,
  kAsReal,
  // Each three are in the order of DateOrder.
  kAsDate,
  kAsDayFirstDate,
  kAsMonthFirstDate,
  kAsTime,
  kAsDayFirstTime,
  kAsMonthFirstTime,
  kCandidateCount,
};
using Candidates = std::bitset<kCandidateCount>;

Candidates CandidatesForNumber(std::string_view text) {
  constexpr int64_t kYear2000 = 946'684'800;
  constexpr int64_t kYear2100 = 4'102'444'800;
  Candidates fits;
  fits[kAsReal] = ParseReal(text).has_value();
  if (text.find_first_not_of("-0123456789") != std::string_view::npos) return fits;
  fits[kAsHugeInteger] = ParseDecimal(text, 38, 0).has_value();
  if (const std::optional<int64_t> whole = ParseInteger(text)) {
    fits[kAsInteger] = true;
    fits[kAsSeconds] = *whole >= kYear2000 && *whole < kYear2100;
    fits[kAsMillis] = *whole / 1000 >= kYear2000 && *whole / 1000 < kYear2100;
  }
  return fits;
}

Candidates CandidatesForTime(std::string_view text, Candidates possible) {
  Candidates fits;
  if (ParseReal(text)) return fits;
  for (size_t order = 0; order < 3; ++order) {
    TimeSpelling spelling;
    spelling.order = static_cast<DateOrder>(order);
    fits[kAsDate + order] =
        possible[kAsDate + order] && !text.contains(':') && ParseDate(text, spelling.order);
    fits[kAsTime + order] = possible[kAsTime + order] && ParseTimestamp(text, spelling);
  }
  return fits;
}

Candidates CandidatesForCell(std::string_view text, const CsvOptions& csv, Candidates possible) {
  Candidates fits = CandidatesForTime(text, possible);
  fits[kAsBool] = EqualsIgnoringCase(text, "true") || EqualsIgnoringCase(text, "false");
  // A postcode or a phone number stays text, since a number would lose its leading zero or plus.
  const bool is_code =
      text[0] == '+' || (text[0] == '0' && text.size() > 1 && std::isdigit(text[1]) != 0);
  if (is_code) return fits;
  if (csv.decimal != ',' && ParseReal(text)) return fits | CandidatesForNumber(text);
  return fits | CandidatesForNumber(WithoutGrouping(text, csv.decimal).value_or(""));
}

bool IsNamedAsTime(const std::string& name) {
  static const std::regex kNames("time|date|created|updated|modified|(^|_)(at|ts)$",
                                 std::regex::icase);
  return name.ends_with("At") || std::regex_search(name, kNames);
}

}  // namespace

/// Sums up all values that were seen at one path of the records.
struct SeenValues {
  bool has_simple = false;
  bool has_objects = false;
  Candidates fits = Candidates().set();
  /// Has one element, for all list items together, if any value was a list.
  std::vector<SeenValues> items;
  std::vector<std::string> names;
  std::map<std::string, SeenValues, std::less<>> fields;

  void AddSimple(Candidates candidates) {
    has_simple = true;
    fits &= candidates;
  }

  SeenValues& FieldNamed(std::string_view name) {
    if (const auto found = fields.find(name); found != fields.end()) return found->second;
    return fields[names.emplace_back(name)];
  }

  // Throws simdjson's errors.
  void AddObject(simdjson::ondemand::object object, int depth) {
    has_objects = true;
    for (auto field : object) {
      const std::string_view name = field.unescaped_key(true);
      const size_t most = depth == 0 ? kMostColumns : kMostFieldsOfStruct + 1;
      if (!name.empty() && (fields.size() < most || fields.contains(name)))
        FieldNamed(name).Add(field.value(), depth + 1);
    }
  }

  void Add(simdjson::ondemand::value value, int depth) {
    using simdjson::ondemand::json_type;
    const json_type type = value.type();
    if (type == json_type::null) return;
    if (depth >= kDeepestType) return AddSimple({});
    if (type == json_type::object) return AddObject(value.get_object(), depth);
    if (type == json_type::string)
      return AddSimple(CandidatesForTime(value.get_string(true), fits));
    if (type == json_type::boolean) return AddSimple(Candidates().set(kAsBool));
    if (type != json_type::array) {
      const std::string_view token = value.raw_json_token();
      return AddSimple(CandidatesForNumber(token.substr(0, token.find_first_of(" \t\r\n"))));
    }
    items.resize(1);
    for (auto item : value.get_array()) items[0].Add(item.value(), depth + 1);
  }

  // A type within a list cannot be given a `unit` or a `date_order`, so neither is guessed there.
  void GuessSimple(GuessedColumn& column, bool is_in_list) const {
    const bool may_be_epoch = !is_in_list && IsNamedAsTime(column.name);
    if (may_be_epoch && (fits[kAsMillis] || fits[kAsSeconds])) {
      column.type.kind = TypeKind::kTimestamp;
      column.time.unit = fits[kAsMillis] ? EpochUnit::kMillis : EpochUnit::kSeconds;
      column.doubt = "a number, taken as a time since 1970";
      return;
    }
    for (const auto& [candidate, type] : std::initializer_list<std::pair<Candidate, Type>>{
             {kAsBool, {TypeKind::kBool}},
             {kAsInteger, {TypeKind::kInt64}},
             {kAsHugeInteger, {TypeKind::kDecimal, 38}},
             {kAsReal, {TypeKind::kDouble}},
             {kAsDate, {TypeKind::kDate}},
             {kAsTime, {TypeKind::kTimestamp}}}) {
      const bool needs_order = candidate >= kAsDate && !fits[candidate] && !is_in_list;
      if (needs_order && fits[candidate + 1] && fits[candidate + 2]) {
        column.doubt = "dates that read two ways: declare it with `date_order`";
      } else if (needs_order && (fits[candidate + 1] || fits[candidate + 2])) {
        column.time.order = fits[candidate + 1] ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
      }
      if (!fits[candidate] && column.time.order == DateOrder::kUnknown) continue;
      column.type = type;
      return;
    }
  }

  std::vector<GuessedColumn> GuessFields(bool is_in_list) const {
    std::vector<GuessedColumn> columns;
    columns.reserve(names.size());
    for (const std::string& name : names)
      columns.push_back(fields.at(name).Guess(name, is_in_list));
    return columns;
  }

  GuessedColumn Guess(const std::string& name, bool is_in_list) const {
    GuessedColumn column{name};
    const size_t kinds = (has_simple ? 1 : 0) + (has_objects ? 1 : 0) + items.size();
    if (kinds != 1) {
      column.doubt = kinds == 0 ? "always null in the sample" : "of several kinds, kept as text";
    } else if (has_simple) {
      GuessSimple(column, is_in_list);
    } else if (!items.empty()) {
      column.type = Type::List(items[0].Guess("", true).type);
    } else if (fields.empty() || fields.size() > kMostFieldsOfStruct) {
      column.type = Type::Map({}, {});
    } else {
      column.type.kind = TypeKind::kStruct;
      column.members = GuessFields(is_in_list);
      for (const GuessedColumn& member : column.members)
        column.type.children.push_back({member.name, member.type});
    }
    return column;
  }
};

struct SchemaGuess::Parts {
  simdjson::ondemand::parser parser;
  SeenValues root;
};

SchemaGuess::SchemaGuess() : parts_(std::make_unique<Parts>()) {}
SchemaGuess::~SchemaGuess() = default;

bool SchemaGuess::AddJson(std::string_view record) {
  try {
    const simdjson::padded_string padded(record);
    simdjson::ondemand::document document = parts_->parser.iterate(padded);
    parts_->root.AddObject(document.get_object(), 0);
    return true;
  } catch (const simdjson::simdjson_error&) {
    return false;
  }
}

void SchemaGuess::AddTexts(const std::vector<ColumnOptions>& columns, TupleView row,
                           const CsvOptions& csv) {
  for (size_t i = 0; i < columns.size(); ++i) {
    SeenValues& shape = parts_->root.FieldNamed(columns[i].field.name);
    std::string_view text = row.IsNull(i) ? "" : row.Text(i);
    text = text.substr(0, text.find_last_not_of(" \t") + 1);
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
    if (text.empty() || (!csv.nulls && (text == "NA" || text == "NULL" || text == "\\N"))) continue;
    if (shape.fits.any()) shape.AddSimple(CandidatesForCell(text, csv, shape.fits));
  }
}

std::vector<GuessedColumn> SchemaGuess::Columns() const { return parts_->root.GuessFields(false); }

std::vector<GuessedColumn> ColumnsOf(const Schema& schema) {
  std::vector<GuessedColumn> columns;
  for (const auto& [name, type] : schema) {
    columns.push_back({name, type});
    if (type.kind == TypeKind::kStruct) columns.back().members = ColumnsOf(type.children);
  }
  return columns;
}

}  // namespace tailrace
