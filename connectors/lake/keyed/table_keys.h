#pragma once

#include <memory>

#include "common/ports/row_cursor.h"
#include "connectors/lake/model/table_model.h"

namespace tailrace::lake {

/// What a keyed table's index is loaded from. For each live row it gives the first of `columns`,
/// and in the last two its id's series and index. A table that is not there has no rows.
Result<std::unique_ptr<RowCursor>> OpenTableKeys(Storage& storage, const TableOptions& options,
                                                 const Schema& columns);

}  // namespace tailrace::lake
