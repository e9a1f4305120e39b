#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <shared_mutex>

#include "config/pipeline_config.h"
#include "engine/run/pipeline_parts.h"
#include "engine/run/run_control.h"

namespace tailrace {

/// The shards that this daemon runs just now, for those who watch and steer it. Thread-safe.
class ShardRegistry {
 public:
  struct Entry {
    RunControl& control;
    PipelineParts parts;
  };

  /// What it names must last until Remove, or until it is added again.
  void Add(int shard, const Entry& entry) {
    const std::scoped_lock lock(mutex_);
    entries_.erase(shard);
    entries_.emplace(shard, entry);
    if (is_stopping_) entry.control.RequestStop();
  }
  void Remove(int shard) {
    const std::scoped_lock lock(mutex_);
    entries_.erase(shard);
  }

  /// In the order of the shards. None is removed meanwhile.
  void Visit(const std::function<void(int shard, const Entry&)>& visit) const {
    const std::shared_lock lock(mutex_);
    for (const auto& [shard, entry] : entries_) visit(shard, entry);
  }

  /// Of all shards, also those that are added later.
  void RequestStop() {
    is_stopping_ = true;
    Visit([](int, const Entry& entry) { entry.control.RequestStop(); });
  }
  bool IsStopping() const { return is_stopping_; }

  /// By shard: why a shard that this daemon should run has failed, and waits to be started again.
  std::map<int, std::string> Parked() const {
    const std::shared_lock lock(mutex_);
    return parked_;
  }
  void SetParked(std::map<int, std::string> parked) {
    const std::scoped_lock lock(mutex_);
    parked_ = std::move(parked);
  }

  /// The pipeline with what a shard has last learned. Null if none has.
  std::shared_ptr<const PipelineConfig> Config() const {
    const std::shared_lock lock(mutex_);
    return config_;
  }
  void SetConfig(PipelineConfig config) {
    const std::scoped_lock lock(mutex_);
    config_ = std::make_shared<const PipelineConfig>(std::move(config));
  }

  /// The daemon's. It stays at kRunning while shards come and go.
  RunPhase Phase() const { return phase_; }
  void SetPhase(RunPhase phase) {
    if (phase_.exchange(phase) != phase && on_phase) on_phase(phase);
  }

  /// As a RunControl has them, over all shards.
  std::string HealthProblems() const {
    std::string all;
    Visit([&](int, const Entry& entry) { all += entry.control.HealthProblems(); });
    return all;
  }
  Micros CommittingSince() const {
    Micros since = kNever;
    Visit([&](int, const Entry& entry) {
      since = std::min(since, entry.control.batches.CommittingSince());
    });
    return since;
  }
  WorkProgress RestoredBytes() const {
    WorkProgress all;
    Visit([&](int, const Entry& entry) {
      all.done += entry.control.restored_bytes.done;
      all.total += entry.control.restored_bytes.total;
    });
    return all;
  }

  /// Set it before any run.
  std::function<void(RunPhase)> on_phase;

 private:
  mutable std::shared_mutex mutex_;
  std::map<int, Entry> entries_;
  std::map<int, std::string> parked_;
  std::shared_ptr<const PipelineConfig> config_;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<RunPhase> phase_ = RunPhase::kConnecting;
};

}  // namespace tailrace
