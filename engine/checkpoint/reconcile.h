#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/checkpoint/records.h"
#include "engine/spec/pipeline_spec.h"

namespace tailrace {

/// A batch's offsets entry and operator metadata.
struct BatchMetadata {
  Progress progress;
  Topology topology;
};

/// A stored batch, adapted to the pipeline that starts from it. It has an entry for each of that
/// pipeline's sources, operators and variables, and for no others.
struct Reconciled : BatchMetadata {
  /// The state of dropped operators and variables, as changes that remove it.
  std::string drops;
  /// By operator.
  std::map<std::string, size_t> dropped_variables;
  std::set<std::string> new_operators;
  std::set<std::string> new_sources;
  /// Those that the pipeline lacks, though it has not dropped them. The caller must make
  /// sure that no row is on its way through them.
  std::set<std::string> lost_shuffles;

  /// Drops the state of one of its operators, which then counts as new.
  void Reset(const std::string& op);
};

/// How many of its stored partitions a source of the pipeline still reads.
struct StillRead {
  size_t kept = 0;
  size_t stored = 0;
};
using CountStillRead =
    std::function<Result<StillRead>(const std::string& source, const SourceProgress& stored)>;

/// Gives what `renamed_from` names its new name.
void ApplyRenames(const PipelineSpec& spec, BatchMetadata& stored);

/// Checks a restart against a committed batch, and allocates spaces for new state. `unpublished`
/// are the sinks with rows waiting. Errors: kInvalid if anything stored would be lost or misread.
Result<Reconciled> Reconcile(BatchMetadata stored, Topology wanted, const PipelineSpec& spec,
                             const std::set<std::string>& unpublished,
                             const CountStillRead& count_still_read);

}  // namespace tailrace
