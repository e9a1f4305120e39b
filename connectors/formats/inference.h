#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/formats/format_options.h"

namespace tailrace {

struct GuessedColumn {
  std::string name;
  Type type;
  TimeSpelling time;
  /// Of a struct.
  std::vector<GuessedColumn> members;
  /// A note on why the guess may be wrong. Empty if there is no doubt.
  std::string doubt;
};

/// Finds the narrowest types that hold all records of a sample.
class SchemaGuess {
 public:
  SchemaGuess();
  ~SchemaGuess();

  /// Returns false for a record that is no JSON object.
  bool AddJson(std::string_view record);
  /// A CSV row whose columns were all read as text.
  void AddTexts(const std::vector<ColumnOptions>& columns, TupleView row, const CsvOptions& csv);
  std::vector<GuessedColumn> Columns() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

/// For formats that declare their types.
std::vector<GuessedColumn> ColumnsOf(const Schema& schema);

}  // namespace tailrace
