#pragma once

#include "daemon/progress_line.h"
#include "daemon/status/readings.h"
#include "engine/pipeline.h"

namespace tailrace {

/// What a terminal shows of a run: a progress line, and a summary at the end.
class RunProgress {
 public:
  /// The arguments must outlive it.
  RunProgress(const PipelineParts& parts, RunMode mode, const RunControl& control);

  /// Takes the line's place.
  void PrintSummary();

 private:
  ProgressLine::State Look();
  std::optional<double> ShareRead() const;

  const PipelineParts& parts_;
  RunMode mode_;
  const RunControl& control_;
  Micros started_ = SteadyNow();
  double largest_backlog_ = 0;
  std::optional<ProgressLine> line_;
};

}  // namespace tailrace
