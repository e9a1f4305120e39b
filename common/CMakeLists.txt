tailrace_library(common
  SOURCES
    crash_points.cc field_text.cc hash.cc log.cc metrics.cc row_converter.cc row_cursor.cc
    row_json.cc schema.cc sealed_file.cc sink.cc suggest.cc text_values.cc time_text.cc units.cc utf8.cc
  PUBLIC fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE Boost::headers prometheus-cpp::core simdjson::simdjson spdlog::spdlog)
