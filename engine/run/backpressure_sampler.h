#pragma once

#include <functional>
#include <vector>

#include "engine/flow/dataflow.h"
#include "engine/run/committer.h"
#include "engine/run/pipeline_parts.h"

namespace tailrace {

/// Counts the time in which each part of a pipeline holds rows back. It samples, since a blocked
/// worker sleeps and could tell only afterwards.
class BackpressureSampler {
 public:
  BackpressureSampler(const PipelineParts& parts, Dataflow& flow, const Publishers& publishers);

  /// Counts the time since the last call for each cause that holds now.
  void Sample();

 private:
  struct Cause {
    Counter seconds;
    std::function<bool()> holds;
  };

  static std::vector<Cause> CausesOf(const PipelineParts& parts, Dataflow& flow,
                                     const Publishers& publishers);

  std::vector<Cause> causes_;
  Micros sampled_at_ = SteadyNow();
};

}  // namespace tailrace
