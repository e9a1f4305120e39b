#include "connectors/lake/delta/delta_protocol.h"

#include <algorithm>

#include "connectors/lake/delta/delta_schema.h"

namespace tailrace::lake {
namespace {

// From these versions on, a protocol lists its features.
constexpr int kReaderWithFeatures = 3;
constexpr int kWriterWithFeatures = 7;

// Each of these either needs no support, or is checked where a table uses it.
constexpr auto kReadableFeatures = std::to_array<std::string_view>(
    {"columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview",
     "v2Checkpoint", "vacuumProtocolCheck", "variantShredding", "variantShredding-preview",
     "variantType", "variantType-preview"});

// Besides the readable ones. The writer supports each, or it asks nothing of a writer that adds and
// removes whole files unless the table uses it.
constexpr auto kWritableFeatures = std::to_array<std::string_view>(
    {"allowColumnDefaults", "appendOnly", "changeDataFeed", "checkConstraints", "clustering",
     "domainMetadata", "generatedColumns", "identityColumns", "inCommitTimestamp", "invariants",
     "rowTracking"});

// What a writer version implies, before protocols list their features.
constexpr auto kLegacyFeatures =
    std::to_array<std::pair<int, std::string_view>>({{2, "appendOnly"},
                                                     {2, "invariants"},
                                                     {3, "checkConstraints"},
                                                     {4, "changeDataFeed"},
                                                     {4, "generatedColumns"},
                                                     {5, "columnMapping"},
                                                     {6, "identityColumns"}});

void AddReaderFeature(std::string_view feature, Json& protocol) {
  if (protocol["minWriterVersion"] < kWriterWithFeatures) {
    for (const auto& [version, implied] : kLegacyFeatures) {
      if (protocol["minWriterVersion"] >= version) protocol["writerFeatures"].push_back(implied);
    }
  }
  if (protocol["minReaderVersion"] == 2) protocol["readerFeatures"] = {"columnMapping"};
  for (const char* list : {"readerFeatures", "writerFeatures"}) {
    if (!std::ranges::contains(protocol[list], Json(feature))) protocol[list].push_back(feature);
  }
  protocol["minReaderVersion"] = kReaderWithFeatures;
  protocol["minWriterVersion"] = kWriterWithFeatures;
}

}  // namespace

Status CheckDeltaReadable(std::string_view location, const Json& protocol) {
  if (protocol.is_null()) return Damaged(location, "its log has no protocol");
  if (protocol.at("minReaderVersion") > kReaderWithFeatures)
    return Unsupported(location, "the protocol " + protocol.dump());
  for (const std::string feature : protocol.value("readerFeatures", Json::array())) {
    if (!std::ranges::contains(kReadableFeatures, feature))
      return Unsupported(location, "the Delta feature " + feature);
  }
  return {};
}

Status CheckDeltaWritable(std::string_view location, const Json& protocol, const Json& metadata) {
  if (protocol.at("minWriterVersion") > kWriterWithFeatures)
    return Unwritable(location, "the protocol " + protocol.dump());
  for (const std::string feature : protocol.value("writerFeatures", Json::array())) {
    if (!std::ranges::contains(kWritableFeatures, feature) &&
        !std::ranges::contains(kReadableFeatures, feature))
      return Unwritable(location, "the feature " + feature);
  }
  const std::string schema = WithoutTransformColumns(metadata).dump();
  if (schema.contains("\"delta.generationExpression\"") || schema.contains("\"delta.identity."))
    return Unwritable(location, "generated columns");
  if (schema.contains("\"CURRENT_DEFAULT\"")) return Unwritable(location, "default values");
  if (schema.contains("\"delta.invariants\"") ||
      metadata.value("configuration", Json()).dump().contains("\"delta.constraints."))
    return Unwritable(location, "constraints");
  return {};
}

bool HasWriterFeature(const Json& protocol, std::string_view feature) {
  return std::ranges::contains(protocol.value("writerFeatures", Json::array()), Json(feature));
}

Json DeltaProtocolFor(const TableLayout& layout, bool has_vectors, Json protocol) {
  if (UsesColumnMapping(layout) && !HasWriterFeature(protocol, "columnMapping")) {
    if (protocol["minWriterVersion"] == kWriterWithFeatures) {
      AddReaderFeature("columnMapping", protocol);
    } else {
      protocol["minReaderVersion"] = 2;
      protocol["minWriterVersion"] = std::max(protocol["minWriterVersion"].get<int>(), 5);
    }
  }
  ForEachColumn(layout.columns, [&](const Column& column, const std::string&) {
    if (column.type.kind == ColumnKind::kLocalTimestamp) AddReaderFeature("timestampNtz", protocol);
  });
  if (has_vectors) AddReaderFeature("deletionVectors", protocol);
  return protocol;
}

}  // namespace tailrace::lake
