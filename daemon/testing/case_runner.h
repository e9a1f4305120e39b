#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/base/scratch_folder.h"
#include "config/cases_config.h"
#include "config/pipeline_config.h"
#include "engine/testing/memory_storage.h"
#include "engine/testing/test_driver.h"

namespace tailrace {

/// Runs a test's steps on a pipeline whose sources, sinks and checkpoint are in memory. The
/// pipeline starts at the first step that needs it, and runs until it is idle after each step.
class CaseRunner {
 public:
  CaseRunner(PipelineConfig config, HandlerLoader load);

  /// Returns the rows that it shows, as JSON. Errors: kInvalid for a wrong step or pipeline, and
  /// kFailed for a difference or a pipeline that has stopped.
  Result<std::vector<std::string>> Take(const TestStep& step);

 private:
  struct Rows {
    Schema schema;
    std::vector<std::string> tuples;
  };

  Status Start();
  /// Runs the pipeline until it is idle. With manual batches it only handles the waiting rows.
  Status Settle();
  Status Drive(Status (TestDriver::*action)());
  Status Act(const TestStep& step);
  Status Send(const TestStep& step);
  Status MoveWatermark(const TestStep& step);
  Status Restart(const std::string& pipeline_file);
  Result<Rows> Read(TestStep::Kind kind, const std::string& target);

  PipelineConfig config_;
  MemoryStorage storage_;
  ScratchFolder folder_;
  TestDriver driver_;
  /// The first day of 2100: always the same, and no row is ahead of it.
  Micros now_ = 47'482 * kDay;
  /// By source: how many records it was sent.
  std::map<std::string, int64_t> sent_;
  bool has_started_ = false;
  bool has_stopped_ = false;
  bool has_manual_batches_ = false;
  /// By sink: the rows that it got since a step last read them.
  std::map<std::string, Rows> output_;
};

}  // namespace tailrace
