#pragma once

#include <string>

#include "connectors/lake/parquet/footer.h"

// Whether a format's readers get the source's rows from one of the source's files. `layout` is a
// Translation's.

namespace tailrace::lake {

/// Errors: kInvalid names what they would get wrong.
/// The files of a sink's own table may have narrower types, as they do in its own format.
Status CheckFileFits(TableFormat format, const TableLayout& layout, const Footer& footer,
                     const DataFile& file, bool is_own_table);
std::unexpected<Error> Misread(TableFormat format, std::string_view path, std::string_view what);

/// Whether a file has exactly the table's columns, so that even a reader that takes the schema from
/// files reads it correctly.
bool FitsExactly(const TableLayout& layout, const Footer& footer);

/// Describes a file that Spark's Iceberg reader fails on, though others read it correctly. Empty if
/// it does not.
std::string WarningForIceberg(const TableLayout& layout, const std::string& path,
                              const Footer& footer);

bool IsSameStorage(const ColumnType& stored, const ColumnType& type);
bool IsSameOrPromoted(const ColumnType& stored, const ColumnType& type);

}  // namespace tailrace::lake
