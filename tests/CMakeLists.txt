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
tailrace_test_handlers(test_handlers support/handlers.cc)

# What `tailrace init` writes, so that the linters see it.
add_library(templates OBJECT EXCLUDE_FROM_ALL
  ../daemon/templates/cpp/handler.cc ../daemon/templates/cpp/handler_test.cc)
target_link_libraries(templates PRIVATE Tailrace::sdk)

find_package(Catch2 3 REQUIRED)
set(simulation_sources
  simulation/history.cc simulation/protocol_test.cc simulation/simulated_daemon.cc
  simulation/simulated_env.cc simulation/simulated_group.cc simulation/simulated_storage.cc
  simulation/simulated_topic.cc)
add_library(simulation OBJECT ${simulation_sources})
tailrace_group_by_folder(simulation ${simulation_sources})
target_compile_options(simulation PRIVATE -O1)
target_include_directories(simulation PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(simulation PUBLIC tailrace_daemon Catch2::Catch2WithMain)

set(unit_sources
  common/recent_problems_test.cc common/row_converter_test.cc common/sealed_file_test.cc
  common/text_test.cc
  config/machine_test.cc
  connectors/decoder_test.cc connectors/local_storage_test.cc
  contract/evolution_test.cc contract/inputs_test.cc contract/model_test.cc contract/recovery_test.cc
  contract/scenario.cc contract/state_test.cc contract/time_test.cc
  daemon/access_test.cc daemon/readings_test.cc
  engine/alignment_test.cc engine/decimal_test.cc engine/handler_table_test.cc
  engine/invariant_test.cc engine/staged_rows_test.cc engine/stored_records_test.cc
  engine/watermarks_test.cc
  state/collection_test.cc state/dead_ranges_test.cc state/key_codec_test.cc state/keyed_state_test.cc
  state/state_cost_test.cc state/store_test.cc)
add_executable(unit_tests ${unit_sources})
tailrace_group_by_folder(unit_tests ${unit_sources})
target_compile_options(unit_tests PRIVATE -O0)
target_compile_definitions(unit_tests PRIVATE TAILRACE_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")
target_include_directories(unit_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(unit_tests PRIVATE
  simulation tailrace_allocator tailrace_daemon Catch2::Catch2WithMain RocksDB::rocksdb-shared)
add_dependencies(unit_tests examples scenario_handlers tailrace_python test_handlers)

# It links only with Clang, which brings libFuzzer.
set(fuzz_sources fuzz/main.cc fuzz/records.cc fuzz/schemas.cc fuzz/stored.cc)
# The SDK and the daemon share some names, so that file is a unit of its own.
add_executable(fuzz EXCLUDE_FROM_ALL ${fuzz_sources} fuzz/expressions.cc)
tailrace_group_by_folder(fuzz ${fuzz_sources})
target_include_directories(fuzz PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(fuzz PRIVATE tailrace_connectors tailrace_engine tailrace_sql protobuf::libprotobuf)
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)

add_library(disk_faults MODULE chaos/disk_faults.cc)
target_compile_options(disk_faults PRIVATE -fno-sanitize=all)
target_link_options(disk_faults PRIVATE -fno-sanitize=all)

# The daemon and the protocol test with a flaw that the fault campaign and that test must find: a
# plan is recorded as done before it is applied. This copy of the folder replaces the library's.
set(publish ${PROJECT_SOURCE_DIR}/engine/publish)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${publish}/plan_runner.cc)
file(READ ${publish}/plan_runner.cc in_order)
string(REGEX REPLACE "(if [^;]*destination_.Apply[^;]*;)(.*)(CrashPoint.\"plan-done\".;)" "\\2\\1\n    \\3"
  out_of_order "${in_order}")
if(out_of_order STREQUAL in_order)
  message(FATAL_ERROR "plan_runner.cc has changed: bring the pattern in tests/CMakeLists.txt up to date")
endif()
file(CONFIGURE OUTPUT misordered_plan_runner.cc CONTENT "@out_of_order@" @ONLY)
file(GLOB misordered_sources ${publish}/*.cc)
list(TRANSFORM misordered_sources REPLACE .*/plan_runner.cc ${CMAKE_CURRENT_BINARY_DIR}/misordered_plan_runner.cc)
add_library(misordered_publish OBJECT ${misordered_sources})
set_target_properties(misordered_publish PROPERTIES UNITY_BUILD_BATCH_SIZE 0 EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(misordered_publish PRIVATE tailrace_engine)
add_executable(misordered)
target_link_libraries(misordered PRIVATE misordered_publish tailrace_allocator tailrace_main)
target_link_options(misordered PRIVATE LINKER:--defsym=main=TailraceMain)
add_executable(misordered_protocol_test)
target_link_libraries(misordered_protocol_test PRIVATE misordered_publish simulation tailrace_allocator)
add_dependencies(misordered_protocol_test examples)
