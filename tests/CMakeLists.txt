add_executable(baseline_loop bench/baseline_loop.cc)
target_link_libraries(baseline_loop PRIVATE tailrace_allocator RocksDB::rocksdb-shared simdjson::simdjson)

add_executable(kafka_probe bench/kafka_probe.cc)
target_link_libraries(kafka_probe PRIVATE tailrace_allocator fmt::fmt simdjson::simdjson ${RDKAFKA_LIBRARY})

function(tailrace_test_handlers name source)
  add_library(${name} MODULE ${source})
  target_link_libraries(${name} PRIVATE Tailrace::sdk)
  set_target_properties(${name} PROPERTIES CXX_STANDARD 20 UNITY_BUILD OFF)
endfunction()
tailrace_test_handlers(bench_handlers bench/handlers.cc)
tailrace_test_handlers(scenario_handlers contract/handlers.cc)
tailrace_test_handlers(test_handlers e2e/handlers.cc)

find_package(Catch2 3 REQUIRED)
set(unit_sources
  common/row_converter_test.cc common/sealed_file_test.cc common/text_test.cc
  connectors/decoder_test.cc connectors/local_storage_test.cc
  contract/evolution_test.cc contract/inputs_test.cc contract/model_test.cc contract/recovery_test.cc
  contract/scenario.cc contract/state_test.cc contract/time_test.cc
  engine/alignment_test.cc engine/decimal_test.cc engine/protocol_test.cc engine/watermarks_test.cc
  state/key_codec_test.cc state/keyed_state_test.cc state/store_test.cc)
add_executable(unit_tests ${unit_sources})
tailrace_group_by_folder(unit_tests ${unit_sources})
target_compile_options(unit_tests PRIVATE -O0)
target_include_directories(unit_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(unit_tests PRIVATE
  tailrace_connectors tailrace_engine Catch2::Catch2WithMain RocksDB::rocksdb-shared)
add_dependencies(unit_tests examples scenario_handlers test_handlers)
