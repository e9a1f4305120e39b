#pragma once

// JSON for metadata. It is slow to compile: include it from source files only.

#include <optional>
#include <string_view>
#include <type_traits>

#include <nlohmann/json.hpp>

#include "common/result.h"
#include "common/sealed_file.h"
#include "common/sink.h"

namespace tailrace {

using Json = nlohmann::json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileRef, path, size, checksum)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Marker, pipeline, sink, checkpoint, shard, batch, commit,
                                   offsets)

/// Runs `read`, which returns a Result, and reports a missing or mistyped field against `path`.
template <class Read>
std::invoke_result_t<Read> CatchJsonErrors(std::string_view path, Read read) {
  try {
    return read();
  } catch (const Json::exception& error) {
    return Damaged(path, error.what());
  }
}

template <class T>
Result<T> FromJson(std::string_view path, std::string_view text) {
  return CatchJsonErrors(path, [&] { return Result<T>(Json::parse(text).get<T>()); });
}

}  // namespace tailrace

// The library's own conversion cannot read a null back.
template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  // NOLINTBEGIN(readability-identifier-naming): the library looks for these names
  static void to_json(json& to, const std::optional<T>& value) {
    to = value ? json(*value) : json();
  }
  static void from_json(const json& from, std::optional<T>& value) {
    value = from.is_null() ? std::nullopt : std::optional<T>(from.get<T>());
  }
  // NOLINTEND(readability-identifier-naming)
};
