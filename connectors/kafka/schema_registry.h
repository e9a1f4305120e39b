#pragma once

#include <functional>
#include <memory>
#include <string>

#include "connectors/formats/writer_schema.h"

namespace tailrace {

/// Where a Kafka source gets the schemas of its values or keys. Null for a format without any.
///
/// A registry is asked on a thread of its own, so that batches keep committing while it is down.
/// That retries without limit, until the registry itself gives an answer, and then calls
/// `on_answer`. `owner` starts its lines in the log. Errors: kInvalid for a schema's file.
Result<std::shared_ptr<WriterSchemas>> MakeWriterSchemas(const RegistryOptions& options,
                                                         RecordFormat format, bool are_of_keys,
                                                         std::string owner,
                                                         std::function<void()> on_answer);

/// Checks that the registry answers, and accepts the credentials.
Status CheckRegistry(const RegistryOptions& options);

}  // namespace tailrace
