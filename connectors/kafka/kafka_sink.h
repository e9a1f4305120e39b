#pragma once

#include <memory>

#include "common/sink.h"
#include "connectors/formats/format_options.h"
#include "connectors/kafka/kafka_options.h"

namespace tailrace {

/// Sends each row at once. A batch commits only when the brokers have acknowledged all of its rows,
/// so each arrives at least once. Keys are partitioned as Java's producer does it.
Result<std::unique_ptr<DirectSink>> MakeKafkaSink(const KafkaSinkOptions& options,
                                                  RecordFormat format, const Schema& schema);

}  // namespace tailrace
