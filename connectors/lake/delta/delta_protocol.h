#pragma once

#include "common/base/json.h"
#include "connectors/lake/model/table_model.h"

// What a table's `protocol` action asks of readers and writers. These may throw Json::exception.

namespace tailrace::lake {

/// Errors: kInvalid names the feature.
Status CheckDeltaReadable(std::string_view location, const Json& protocol);
Status CheckDeltaWritable(std::string_view location, const Json& protocol, const Json& metadata);

bool HasWriterFeature(const Json& protocol, std::string_view feature);

/// The protocol, upgraded only as far as `layout` and deletion vectors need. It keeps every feature
/// that it had.
Json DeltaProtocolFor(const TableLayout& layout, bool has_vectors, Json protocol);

}  // namespace tailrace::lake
