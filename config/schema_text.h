#pragma once

#include <string>
#include <vector>

#include "connectors/formats/inference.h"

namespace tailrace {

/// The `schema:` block that declares these columns.
std::string SchemaAsYaml(const std::vector<GuessedColumn>& columns);
/// In quotes, unless YAML reads it as it is.
std::string AsYamlText(const std::string& text);

}  // namespace tailrace
