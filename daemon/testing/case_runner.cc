#include "daemon/testing/case_runner.h"

#include "common/base/suggest.h"
#include "common/row/row_json.h"
#include "common/row/text_values.h"
#include "daemon/testing/raw_records.h"
#include "daemon/testing/written_rows.h"

namespace tailrace {
namespace {

using Kind = TestStep::Kind;

constexpr const char* kCheckpointInMemory = "/checkpoint";

}  // namespace

CaseRunner::CaseRunner(PipelineConfig config, HandlerLoader load)
    : config_(std::move(config)), driver_(storage_, std::move(load)) {
  driver_.SetClock(now_);
}

Result<std::vector<std::string>> CaseRunner::Take(const TestStep& step) {
  std::vector<std::string> shown;
  const bool is_read =
      step.kind == Kind::kShow || (step.kind >= Kind::kExpect && step.kind <= Kind::kTimers);
  if (!is_read) return Act(step).transform([&] { return shown; });

  const Rows rows =
      TRY(At(step.location, Read(step.kind == Kind::kShow ? step.shown : step.kind, step.target)));
  if (step.kind == Kind::kShow) {
    const RowJsonWriter json(rows.schema);
    for (const std::string& tuple : rows.tuples) shown.push_back(json.ToString(TupleView(tuple)));
    return shown;
  }
  const std::string difference = TRY(
      DescribeDifference(step.rows, rows.tuples, rows.schema, step.kind == Kind::kExpectInOrder));
  if (!difference.empty()) return Failed("{}: {}", step.location, difference);
  return shown;
}

Status CaseRunner::Act(const TestStep& step) {
  if (step.kind == Kind::kError)
    return Failed("{}: the step before this one did not fail", step.location);
  if (step.kind == Kind::kRestart) return At(step.location, Restart(step.target));
  if (step.kind == Kind::kEndBatch) return At(step.location, Drive(&TestDriver::EndBatch));
  if (step.kind == Kind::kBatches) {
    has_manual_batches_ = step.is_manual;
    return has_started_ ? At(step.location, Settle()) : Status();
  }
  if (step.kind == Kind::kWatermark) return At(step.location, MoveWatermark(step));
  if (step.kind <= Kind::kDelete) return Send(step);

  const Micros time =
      step.kind == Kind::kClock ? step.time : now_ + std::min(step.time, kNever / 2);
  if (!TimestampFromCount(time, EpochUnit::kMicros) || (has_started_ && time < now_)) {
    return Invalid(
        "{}: the clock reads {}, and goes only forward, up to the year 9999. To start at another "
        "time, make `clock` the first step",
        step.location, FormatTimestamp(now_));
  }
  driver_.SetClock(now_ = time);
  return has_started_ ? At(step.location, Settle()) : Status();
}

Status CaseRunner::Start() {
  if (config_.Learns())
    return Invalid(
        "a test needs each source's columns and topics. Use a copy of the pipeline without "
        "`schema: auto` and {{topic}}");
  PipelineSpec spec = WithoutKeyIndexes(config_.spec);
  spec.checkpoint = kCheckpointInMemory;
  spec.state_dir = folder_ / "state";
  spec.workers = 1;
  spec.shard = {};
  for (OperatorSpec& op : spec.operators) {
    op.retry.delay = 0;
    if (op.async) op.async->concurrency = 0;
  }
  spec.memory_bytes = std::min(spec.memory_bytes, 256 * kMiB);
  has_started_ = has_stopped_ = true;
  TRY(driver_.Start(std::move(spec)));
  has_stopped_ = false;
  std::map<std::string, Rows> kept = std::exchange(output_, {});
  for (const SinkNode& sink : driver_.GetGraph().sinks) {
    Rows& before = kept[sink.spec->name];
    output_[sink.spec->name] = before.schema == sink.schema ? std::move(before) : Rows{sink.schema};
  }
  return {};
}

Status CaseRunner::Settle() {
  return Drive(has_manual_batches_ ? &TestDriver::Process : &TestDriver::Settle);
}

Status CaseRunner::Drive(Status (TestDriver::*action)()) {
  if (!has_started_) TRY(Start());
  if (has_stopped_) return Invalid("the pipeline has stopped. Add a `restart` before this step");
  Status settled = (driver_.*action)();
  has_stopped_ = !settled;
  for (auto& [sink, tuple] : driver_.TakeOutput())
    output_[config_.spec.sinks[sink].name].tuples.push_back(std::move(tuple));
  return settled;
}

Status CaseRunner::Send(const TestStep& step) {
  std::map<std::string, const SourceConfig*> sources;
  for (size_t i = 0; i < config_.sources.size(); ++i)
    sources[config_.spec.sources[i].name] = &config_.sources[i];
  const bool is_input = sources.contains(step.target);
  for (const auto& [op, source] : config_.initial_states) sources[op + ".initial_state"] = &source;
  const SourceConfig& source = **TRY(At(step.location, FindNamed(sources, "source", step.target)));
  if (!is_input && has_started_)
    return Invalid("{}: initial state is loaded at the start. Send it first", step.location);

  int64_t& sent = sent_[step.target];
  std::vector<TestDriver::Input> inputs;
  if (step.kind == Kind::kSendRaw) {
    inputs = TRY(At(step.location, DecodeRecords(step.records, source, sent, now_)));
  } else {
    const bool is_tombstone = step.kind == Kind::kDelete;
    std::vector<ColumnOptions> columns = source.decode.columns;
    for (ColumnOptions& column : columns) column.required &= !is_tombstone;
    for (std::string& tuple : TRY(EncodeRows(step.rows, std::move(columns))))
      inputs.push_back({.tuple = std::move(tuple), .is_tombstone = is_tombstone});
  }
  for (const TestDriver::Input& input : inputs) driver_.Enqueue(step.target, input);
  sent += std::ssize(inputs);
  return is_input ? At(step.location, Settle()) : Status();
}

Status CaseRunner::MoveWatermark(const TestStep& step) {
  std::map<std::string, Micros> delays;
  for (const SourceSpec& source : config_.spec.sources) {
    if (source.event_time) delays[source.name] = source.event_time->delay;
  }
  if (delays.empty()) return Invalid("no source has `event_time`. Use `clock` or `advance`");
  if (!step.target.empty()) TRY(FindNamed(delays, "source with event time", step.target));
  for (const auto& [name, delay] : delays) {
    if (step.target.empty() || step.target == name) driver_.SetNewestTime(name, step.time + delay);
  }
  return Settle();
}

Status CaseRunner::Restart(const std::string& pipeline_file) {
  if (!has_started_) TRY(Settle());
  if (!pipeline_file.empty()) {
    PipelineConfig changed = TRY(LoadPipeline(pipeline_file));
    // The rows that are read again have their old columns.
    if (has_stopped_ && !std::ranges::equal(changed.spec.sources, config_.spec.sources, {},
                                            &SourceSpec::schema, &SourceSpec::schema)) {
      return Invalid("after an error, a restart must keep the sources' columns");
    }
    config_ = std::move(changed);
  }
  TRY(Start());
  return Settle();
}

Result<CaseRunner::Rows> CaseRunner::Read(Kind kind, const std::string& target) {
  if (!has_started_) TRY(Settle());
  if (kind != Kind::kState && kind != Kind::kTimers) {
    TRY(FindNamed(output_, "sink", target));
    return std::exchange(output_[target], {output_[target].schema});
  }
  const size_t dot = kind == Kind::kState ? target.find('.') : target.size();
  if (dot == std::string::npos || target.ends_with('.'))
    return Invalid("name a variable as OPERATOR.VARIABLE");
  const std::unique_ptr<RowCursor> cursor =
      TRY(ReadState(storage_, {kCheckpointInMemory, target.substr(0, dot),
                               target.substr(std::min(dot + 1, target.size()))}));
  Rows rows{cursor->Columns()};
  while (const std::optional<TupleView> row = TRY(cursor->Next()))
    rows.tuples.emplace_back(row->Encoded());
  return rows;
}

}  // namespace tailrace
