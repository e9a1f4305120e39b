#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/handler/handler_host.h"
#include "engine/spec/pipeline_spec.h"

namespace tailrace {

/// The columns of `SOURCE.rejected`, `SINK.rejected` and `OPERATOR.failed`. All start with the
/// record and its origin.
namespace dead_letter {
enum Field : uint8_t { kRaw, kSource, kPartition, kOffset };
enum RejectedField : uint8_t { kField = 4, kRejectedReason, kRejectedFields };
enum FailedField : uint8_t { kKey = 4, kTimer, kFailedReason, kFailedFields };
}  // namespace dead_letter

/// One input of one operator.
struct InputRef {
  size_t op;
  size_t input;
};

/// An edge of the graph: the rows that operators and sinks can name as their input. All numbers
/// here are indexes into the Graph's vectors.
struct Stream {
  std::string name;
  Schema schema;
  /// The sources whose event time reaches it. Empty if its rows have none.
  std::set<size_t> timed_by;
  /// The sources that its rows come from.
  std::set<size_t> fed_by;
  std::vector<InputRef> operators;
  std::vector<size_t> sinks;
  /// The shuffles that take its rows to an operator.
  std::vector<size_t> shuffles;
  /// Whether each shard has all of its rows. Only shard 0 then gives them to sinks.
  bool is_replicated = false;

  bool IsRead() const { return !operators.empty() || !sinks.empty() || !shuffles.empty(); }
};

struct SourceNode {
  const SourceSpec* spec;
  size_t rows;
  size_t rejected;
  size_t late;
  size_t time_field = 0;
  /// The sources that must be read to their end before it starts.
  std::set<size_t> waits_for;
  /// Set if the pipeline has shards and a keyed operator relies on this source's partitioning. It
  /// is the lowest index among the sources that must be co-partitioned with this one, itself
  /// included.
  std::optional<size_t> copartitioned_with;
  /// Set if it is the receiving end of that shuffle.
  std::optional<size_t> shuffle;
};

/// A partitioning column that a keyless operator must pass on unchanged, because a keyed operator
/// downstream relies on it. `from` is its index in the input, and `to` its index in the output.
struct PreservedColumn {
  size_t output;
  size_t from;
  size_t to;
};

struct OperatorNode {
  const OperatorSpec* spec;
  OperatorInputs inputs;
  std::set<size_t> timed_by;
  /// One for each worker.
  std::vector<std::shared_ptr<HandlerHost>> handlers;
  /// For an async operator: one for each call at a time. They get all of its rows.
  std::vector<std::shared_ptr<HandlerHost>> async_handlers;
  /// In the order of the handler's declarations.
  std::vector<size_t> outputs;
  size_t failed = 0;
  /// If producers place its keys, `partitioned_like` is one of their sources, and only that knows
  /// the number of partitions.
  Partitioning partitioning;
  std::optional<size_t> partitioned_like;
  /// Set for a keyless operator with shards.
  std::vector<PreservedColumn> preserved_columns;
  /// That of its initial state, with all its columns. Null if it has none.
  std::shared_ptr<const SourceSpec> initial_source;
  /// The sink whose table it is the index of.
  std::optional<size_t> indexed_sink;

  const Declarations& Declared() const { return handlers.front()->Declared(); }
  /// Whether late rows are kept from it.
  bool UsesEventTime() const { return spec->time == TimeMode::kEvent || spec->event_time; }
  /// Whether its output has the event time of its input, late rows included.
  bool RelaysTime() const { return spec->IsKeyless() && !UsesEventTime(); }
};

struct SinkNode {
  const SinkSpec* spec;
  /// The columns of the rows that the pipeline gives it.
  Schema schema;
  /// Those of the rows that it gets, which differ if they come through an index.
  Schema staged;
  /// For a keyed table: the operator that is its index.
  std::optional<size_t> index;
  /// The stream of the rows that it can never take. Only sinks read it.
  size_t rejected = 0;
  /// How many sinks' `.rejected` a row can pass through on its way here.
  size_t depth = 0;
  /// Set if it is known that no row passes a shuffle on its way here.
  bool bypasses_shuffles = false;
};

/// Takes one input's rows to the shards that have their keys. The engine runs its two ends as an
/// exactly-once sink and a source, which come after those of the spec.
struct ShuffleNode {
  struct Ends {
    SinkSpec sink;
    SourceSpec source;
  };

  InputRef reader;
  size_t sink;
  size_t source;
  /// The sources whose event time its operator uses.
  std::set<size_t> timed_by;
  /// The sources whose rows reach its sink within the shard. They may be other shuffles'.
  std::set<size_t> follows;
  std::shared_ptr<const Ends> specs;

  const std::string& Name() const { return specs->sink.name; }
};

using HandlerLoader = std::function<Result<const TailraceHandlerType*>(const OperatorSpec&)>;

/// A pipeline with its names resolved, its handlers set up, and every stream's columns known.
struct Graph {
  /// `spec` must outlive the graph. Errors: kInvalid.
  static Result<Graph> Build(const PipelineSpec& spec, const HandlerLoader& load);

  /// The operator inputs that get a stream's rows, in this shard or through a shuffle.
  std::vector<InputRef> ReadersOf(size_t stream) const;
  /// The operator inputs that get a stream's rows with their event time, either directly or through
  /// operators that relay it.
  std::vector<InputRef> ReadersInTime(size_t stream) const;
  /// A graph of that one operator, with the same handlers, which reads only its initial state.
  Graph ForInitialState(size_t op) const;

  const PipelineSpec* spec;
  std::vector<Stream> streams;
  /// These two start with those of the spec, in its order.
  std::vector<SourceNode> sources;
  std::vector<SinkNode> sinks;
  /// In topological order.
  std::vector<OperatorNode> operators;
  std::vector<ShuffleNode> shuffles;
  bool loads_initial_state = false;
};

}  // namespace tailrace
