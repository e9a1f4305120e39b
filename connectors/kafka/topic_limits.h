#pragma once

#include <atomic>
#include <optional>

#include "common/ports/rejection.h"
#include "connectors/kafka/kafka_client.h"
#include "connectors/kafka/record_frames.h"

namespace tailrace {

/// What a sink's topic and producer will take. Any thread may call Judge; one thread at a time
/// calls the rest.
class TopicLimits {
 public:
  /// Both must outlive it.
  TopicLimits(const KafkaSinkOptions& options, const FrameEncoder& encoder);

  /// Reads the topic's settings. If it may not, only the producer's own limit is known.
  /// Errors: kInvalid if the topic would refuse every row.
  Status Refresh(KafkaClient& client);
  /// The brokers limit compressed sizes, which only they know. So with compression a large row is
  /// rejected only once they have refused one.
  void NoteRefusal() { may_shrink_ = false; }

  /// Keeps a producer's batches within the topic's limit. Returns whether that changes anything.
  bool FitBatches(KafkaClient::Settings& settings) const;
  std::optional<Rejection> Judge(SinkRow row) const;

 private:
  std::optional<Rejection> JudgeSize(SinkRow row, size_t topic_bytes) const;

  const KafkaSinkOptions& options_;
  const FrameEncoder& encoder_;
  size_t producer_bytes_;
  std::atomic<size_t> topic_bytes_ = SIZE_MAX;
  std::atomic<bool> may_shrink_;
  std::atomic<bool> needs_key_ = false;
};

}  // namespace tailrace
