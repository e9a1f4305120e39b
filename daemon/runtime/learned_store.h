#pragma once

#include <string>

#include "common/ports/storage.h"
#include "config/pipeline_config.h"

namespace tailrace {

/// The files `learned/N` of a checkpoint, which all shards share. Each has all that was known of
/// the pipeline's input, and is created only if absent. Thread-safe.
class LearnedStore {
 public:
  struct Version {
    /// 0 before the first.
    int64_t number = 0;
    LearnedInputs inputs;
  };

  LearnedStore(Storage& storage, std::string checkpoint)
      : storage_(storage), checkpoint_(std::move(checkpoint)) {}

  Result<Version> ReadLatest() const;
  Result<bool> HasAfter(int64_t number) const;
  /// Errors: kAlreadyExists if another shard was first.
  Status Create(const Version& version) const;

 private:
  Storage& storage_;
  std::string checkpoint_;
};

/// The pipeline of that file, with all that its checkpoint has learned. Errors: kInvalid.
Result<PipelineConfig> LoadLearnedPipeline(const std::string& file, Storage& storage);

/// Equal for equal knowledge.
std::string EncodeLearned(const LearnedInputs& inputs);

}  // namespace tailrace
