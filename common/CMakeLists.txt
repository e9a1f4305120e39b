tailrace_library(common
  SOURCES
    base/crash_points.cc base/crash_report.cc base/env.cc base/hash.cc base/invariant.cc base/log.cc
    base/metrics.cc base/outage.cc base/random.cc base/recent_problems.cc base/redaction.cc
    base/spill_file.cc base/suggest.cc base/units.cc base/utf8.cc
    ports/frames.cc ports/marker.cc ports/row_cursor.cc ports/sealed_file.cc
    row/field_text.cc row/portable_name.cc row/row_converter.cc row/row_json.cc row/schema.cc
    row/text_values.cc row/time_text.cc
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE Boost::headers prometheus-cpp::core simdjson::simdjson spdlog::spdlog
    zstd::libzstd_shared)
