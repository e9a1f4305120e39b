#pragma once

#include <optional>
#include <string>

#include "connectors/lake/model/row_ids.h"

// The log files of a keyed table's Hudi view. Each has one block, which deletes rows of its base
// file by their ids.

namespace tailrace::lake {

struct DeleteLog {
  /// The block counts only once this instant is complete.
  std::string instant;
  RowIds ids;
};

/// The name of a base file's log. `number` counts from 1.
std::string LogPathOf(const std::string& base_file, int number);
/// `.FILEID_`, with which the names of a base file's logs start.
std::string LogPrefixOf(std::string_view base_file);

/// `partition` is the base file's folder, relative to the table.
std::string EncodeDeleteLog(const DeleteLog& log, std::string_view partition);
/// Empty for a log of any other form.
std::optional<DeleteLog> DecodeDeleteLog(std::string_view bytes);

}  // namespace tailrace::lake
