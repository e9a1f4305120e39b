#pragma once

#include <string>
#include <string_view>

#include "common/row/schema.h"

namespace tailrace {

/// The name that tables, Avro and Protobuf get for a column: ASCII punctuation becomes `_`, any
/// other character but a letter or digit `_x` and its code point, and a first digit gets a `_` in
/// front. Tables store the result, so the rule must not change.
std::string PortableName(std::string_view name);
/// The same for all names, at any depth.
Schema WithPortableNames(Schema schema);

}  // namespace tailrace
