#pragma once

#include "connectors/formats/decoder.h"

namespace tailrace {

/// RFC 4180: a field in double quotes may hold delimiters, line ends and doubled quotes.
Result<std::unique_ptr<Decoder>> MakeCsvDecoder(const DecodeOptions& options);

struct CsvShape {
  char delimiter = ',';
  /// The header, if there is one.
  std::vector<std::string> first_row;
};

/// From a file's first lines, without a schema: by the delimiter that gives most of them one width.
CsvShape GuessCsvShape(std::string_view lines, const CsvOptions& options);

}  // namespace tailrace
