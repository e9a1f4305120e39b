#pragma once

#include <memory>

#include "common/ports/destination.h"
#include "common/row/schema.h"
#include "connectors/lake/model/table_options.h"

namespace tailrace::lake {

/// The sink of a table with a primary key. Judge gets the pipeline's rows, which have `schema`.
/// Prepare gets the output of the table's index: each row's new version with its id, and the id of
/// the version that it deletes. Errors: kInvalid if a table cannot hold `schema`.
Result<std::unique_ptr<Destination>> MakeKeyedSink(const TableOptions& options,
                                                   const Schema& schema, Storage& storage);

}  // namespace tailrace::lake
