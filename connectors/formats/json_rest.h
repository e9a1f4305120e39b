#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "connectors/formats/members.h"

namespace tailrace {

/// Cuts a JSON object down to the fields that no member reads, at any depth. Not thread-safe.
class JsonRest {
 public:
  JsonRest();
  ~JsonRest();

  /// Values keep their text, and nulls are left out. The text is empty if nothing is left, and
  /// lasts until the next call. There is none if the record is not valid. It must be padded as for
  /// a Decoder.
  std::optional<std::string_view> Of(std::string_view record, const Member& root);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace tailrace
