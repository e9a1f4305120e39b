#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>

#include "connectors/kafka/topic_search.h"
#include "daemon/runtime/learned_store.h"
#include "engine/checkpoint/checkpoint_log.h"

namespace tailrace {

/// Finds one shard's columns and topics, where the pipeline leaves them open, between two runs.
class InputLearning {
 public:
  /// The first two must outlive it. `on_growth` is called, on any thread, when a run meets a record
  /// that needs more columns.
  InputLearning(const PipelineConfig& file, Storage& storage, int shard,
                std::function<void()> on_growth = {});

  /// A new checkpoint starts with what that one has learned.
  void StartFrom(std::string checkpoint) { origin_ = std::move(checkpoint); }

  /// The whole pipeline, with what is stored, what the last run has met, and what the records after
  /// the checkpoint's offsets show. Its sources report to this object. It stores nothing.
  Result<PipelineConfig> Propose(const CheckpointLog& log);
  /// Call it before that pipeline runs. Returns false if another shard has stored something since,
  /// and then Propose must be called again.
  Result<bool> Store();

  /// Whether another shard has stored more than this one runs with.
  bool IsOutdated() const;
  /// Whether a source that is split by topic has a new one.
  bool HasNewTopics() const;

 private:
  Result<PipelineConfig> Configure() const;
  Status FindTopics();
  Status Survey(const PipelineConfig& config, const Progress& progress, bool from_start);
  void Watch(PipelineConfig& config);

  const PipelineConfig& file_;
  Storage& storage_;
  int shard_;
  std::function<void()> on_growth_;
  LearnedStore store_;
  std::string origin_;
  LearnedStore::Version stored_;
  LearnedInputs proposed_;
  /// These three are by source.
  std::map<std::string, TopicSearch> searches_;
  std::map<std::string, std::shared_ptr<ColumnLearner>> learners_;
  /// Those that had no record at all while the pipeline waited for one.
  std::set<std::string> were_empty_;
};

}  // namespace tailrace
