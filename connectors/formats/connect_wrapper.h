#pragma once

#include <memory>
#include <optional>
#include <string_view>

namespace tailrace {

/// Takes apart `{"schema": ..., "payload": ...}`, in which Kafka Connect's JSON carries its schema.
class ConnectWrapper {
 public:
  /// Both point into the record.
  struct Parts {
    /// Empty if the record has no wrapper.
    std::string_view schema;
    std::string_view payload;
  };

  ConnectWrapper();
  ~ConnectWrapper();

  /// By its first key alone.
  static bool MayBeOne(std::string_view record);
  /// Empty if the wrapper is not valid JSON. The payload is not checked. The record must be padded
  /// as for a Decoder.
  std::optional<Parts> Open(std::string_view record);

 private:
  struct State;

  std::optional<Parts> Parse(std::string_view record);

  std::unique_ptr<State> state_;
};

}  // namespace tailrace
