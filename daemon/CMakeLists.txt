tailrace_library(daemon
  SOURCES
    assembly.cc check_command.cc checkpoint_command.cc http_server.cc infer_command.cc
    init_command.cc row_output.cc run_command.cc sampling.cc state_command.cc stop_signals.cc
    sync_command.cc test_command.cc testing/case_runner.cc testing/written_rows.cc
  PUBLIC tailrace_config)
tailrace_ship(templates share/tailrace/templates)

add_library(tailrace_allocator OBJECT allocator.cc)
if(TAILRACE_SANITIZE)
  target_compile_definitions(tailrace_allocator PRIVATE TAILRACE_SANITIZED)
else()
  target_link_libraries(tailrace_allocator PUBLIC mimalloc)
endif()

add_library(tailrace_main OBJECT main.cc)
target_compile_definitions(tailrace_main PRIVATE TAILRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(tailrace_main PUBLIC tailrace_daemon CLI11::CLI11)

add_executable(tailrace)
target_link_libraries(tailrace PRIVATE tailrace_allocator tailrace_main)
add_dependencies(tailrace tailrace_builtin tailrace_python)
