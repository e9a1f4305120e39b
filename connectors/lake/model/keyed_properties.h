#pragma once

#include "common/ports/marker.h"
#include "connectors/lake/model/table_model.h"

// The properties of a keyed table. Their names and values are a stored format.

namespace tailrace::lake {

/// The key's columns, joined by commas.
constexpr const char* kPrimaryKeyProperty = "tailrace.primary-key";
constexpr const char* kWriteModeProperty = "tailrace.write-mode";

/// Those two, or none for a table that is only appended to.
Properties KeyPropertiesOf(const TableOptions& options);
Properties KeyPropertiesIn(Properties properties);
inline bool IsKeyed(const TableState& table) {
  return table.properties.contains(kPrimaryKeyProperty);
}
bool IsMergeOnRead(const Properties& properties);

/// The value of kDigestProperty for these files of the table at `path`, when the sink of `writer`
/// leaves them.
std::string DigestOf(const std::map<std::string, DataFile>& files, const std::string& path,
                     const Marker& writer);

/// The markers, one for each shard, of the sink that left the table as it is. Empty for a table
/// that no sink has written to. Errors: kInvalid if another engine has changed its rows.
Result<std::vector<Marker>> LastWriterOf(const TableState& table, const std::string& path);

}  // namespace tailrace::lake
