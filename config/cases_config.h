#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/clock.h"
#include "common/base/result.h"

namespace tailrace {

struct TestRow {
  std::string location;
  /// An object whose single values are strings, for a schema to give them their types.
  std::string json;
};

/// As a topic or a file would hold it.
struct TestRecord {
  /// Empty for a tombstone.
  std::optional<std::string> value;
  std::optional<std::string> key;
  std::map<std::string, std::string> headers;
  std::optional<Micros> time;
};

struct TestStep {
  enum class Kind : uint8_t {
    kSend,
    kSendRaw,
    kDelete,
    kWatermark,
    kExpect,
    kExpectInOrder,
    kState,
    kTimers,
    kClock,
    kAdvance,
    kRestart,
    kBatches,
    kEndBatch,
    kError,
    kShow,
  };

  Kind kind;
  std::string location;
  /// A source, sink, operator or variable; a restart's pipeline file; or a part of an error. Empty
  /// for all sources' watermarks, and for the same pipeline.
  std::string target;
  std::vector<TestRow> rows;
  Micros time = 0;
  /// For kShow: the kind of check whose rows are printed.
  Kind shown = Kind::kExpect;
  /// For kBatches: from now on, only kEndBatch ends a batch.
  bool is_manual = false;
  std::vector<TestRecord> records;
};

struct TestCase {
  std::string name;
  std::vector<TestStep> steps;
};

struct TestCases {
  std::string pipeline;
  std::vector<TestCase> cases;
};

/// Also sets the variables of its `env`. Errors: kInvalid.
Result<TestCases> LoadCases(const std::string& path);
/// One step of such a file. It becomes several if it names several targets.
Result<std::vector<TestStep>> ParseStep(const std::string& text);

}  // namespace tailrace
