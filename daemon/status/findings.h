#pragma once

#include <string>
#include <vector>

#include "daemon/runtime/shard_registry.h"
#include "daemon/status/dead_letter_shares.h"
#include "daemon/status/readings.h"
#include "engine/spec/pipeline_spec.h"

namespace tailrace {

/// From the mildest to the gravest.
enum class Condition : uint8_t { kOk, kBehind, kRejecting, kFailing, kHanging };

std::string_view NameOf(Condition condition);

struct Finding {
  Condition condition;
  /// A sentence. If it is about one part, it starts with that part's kind and name.
  std::string text;
};

/// What is wrong with a pipeline, or holds it back. The gravest is first.
std::vector<Finding> Diagnose(const PipelineSpec& spec, const ShardRegistry& registry,
                              const Window& window, const DeadLetterShares& dead_letters);

/// The gravest condition of the findings about a part, such as "sink orders".
Condition ConditionOf(const std::string& part, const std::vector<Finding>& findings);

}  // namespace tailrace
