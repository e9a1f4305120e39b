#pragma once

#include <string>

#include "common/result.h"
#include "daemon/row_output.h"
#include "engine/inspect/state_reader.h"
#include "engine/run_options.h"

namespace tailrace {

Status RunCommand(const std::string& pipeline_file, const RunOptions& options);
/// Reads the file, sets the handlers up, and prints what flows where. It connects to nothing.
Status CheckCommand(const std::string& pipeline_file);

struct SyncCommandOptions {
  std::string datasets_file;
  bool is_continuous = false;
  int interval_seconds = 5;
  /// Apache XTable's other files.
  std::string hadoop_file;
  std::string converters_file;
  std::string catalog_file;
};
/// Prints a line of JSON for each target. Errors: kFailed if one of them has failed.
Status SyncCommand(const SyncCommandOptions& options);

struct StateOptions {
  StateQuery query;
  /// `FROM[:TO]`, for the change feed instead of the state.
  std::string changes;
  OutputOptions output;
};
Status StateCommand(StateOptions options);

struct CheckpointOptions {
  std::string path;
  std::string batch;
  std::string pin;
  std::string unpin;
  bool list = false;
  bool verify = false;
};
Status CheckpointCommand(const CheckpointOptions& options);

}  // namespace tailrace
