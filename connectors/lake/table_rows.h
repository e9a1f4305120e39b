#pragma once

#include <memory>

#include "common/ports/row_cursor.h"
#include "connectors/lake/model/table_model.h"

namespace tailrace::lake {

/// One data file's live rows as the table's readers see them: under the layout's names and types,
/// with the partition values that the file leaves out, and null for the other columns that it
/// lacks.
Result<std::unique_ptr<RowCursor>> OpenFileRows(Storage& storage, const TableLayout& layout,
                                                const DataFile& file);

/// The same for all files of a table, in the order of their paths.
std::unique_ptr<RowCursor> OpenLiveRows(Storage& storage, TableLayout layout,
                                        const TableState& table);

/// Reads the columns `names` of a table as it is now, file by file, in the order of the files'
/// paths.
Result<std::unique_ptr<RowCursor>> OpenTableRows(Storage& storage, const TableAddress& table,
                                                 const std::vector<std::string>& names);

/// Copies a data file's live rows to a new file, with the layout's columns and field ids, and
/// returns its size. Errors: kAlreadyExists.
Result<int64_t> CopyFileRows(Storage& storage, const TableLayout& layout, const DataFile& file,
                             const std::string& to);

}  // namespace tailrace::lake
