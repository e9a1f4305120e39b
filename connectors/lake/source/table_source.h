#pragma once

#include <memory>
#include <string>

#include "common/ports/source.h"
#include "common/ports/storage.h"
#include "connectors/formats/format_options.h"
#include "connectors/lake/model/table_options.h"

namespace tailrace::lake {

/// Reads a table's rows, and then those that are appended. It has one partition.
Result<std::unique_ptr<Source>> MakeTableSource(const TableSourceOptions& options,
                                                const DecodeOptions& decode, Storage& storage);

/// Reads a table's rows as of one commit. It then goes on in `topics`, from the offsets that the
/// table's markers have at that commit. `is_read` says which of a marker's logs `topics` has.
/// The table's columns are found by the names of `schema`.
std::unique_ptr<Source> MakeBackfillSource(const TableSourceOptions& table, const Schema& schema,
                                           Storage& storage, std::unique_ptr<Source> topics,
                                           std::function<bool(const std::string& log)> is_read);

}  // namespace tailrace::lake
