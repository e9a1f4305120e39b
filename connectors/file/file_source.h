#pragma once

#include <memory>

#include "common/source.h"
#include "connectors/file/file_options.h"
#include "connectors/formats/format_options.h"

namespace tailrace {

/// Each file is a partition. Unless bounded, it picks up new files and lines added to old ones.
Result<std::unique_ptr<Source>> MakeFileSource(const FileSourceOptions& options,
                                               const DecodeOptions& decode);

}  // namespace tailrace
