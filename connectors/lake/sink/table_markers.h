#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/ports/destination.h"
#include "connectors/lake/model/table_model.h"

// The table properties in which a sink records how far it is. They are committed with the rows.

namespace tailrace::lake {

/// The properties that record a delivery or a compaction, whose files are named for `instant`.
Properties ProgressOf(const TableState& table, const Delivery& delivery,
                      const std::string& instant);

/// How many rows the sink `writer`, which is `PIPELINE.SINK`, has appended and not rolled back.
int64_t RowCountOf(const TableState& table, const std::string& writer);
/// The property that records that count, once a delivery has added so many.
Properties RowCountAfter(const TableState& table, const Delivery& delivery, int64_t added);

/// True if the table already has this delivery or compaction.
Result<bool> HasDelivery(const TableState& table, std::string_view location,
                         const Delivery& delivery, const std::string& instant);

/// The markers of all sinks that have written to the table. `location` names it in errors.
Result<std::vector<Marker>> ReadMarkers(const TableState& table, std::string_view location);
/// The marker properties of the sinks other than this delivery's.
Properties MarkersOfOtherSinks(const TableState& table, const Delivery& delivery);

/// The latest instant that a sink has committed. It looks at the properties as well as the files,
/// since another engine may have rewritten the files.
std::string LastCommittedInstant(const TableState& table);

}  // namespace tailrace::lake
