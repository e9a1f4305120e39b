tailrace_library(daemon
  SOURCES
    assembly.cc check_command.cc checkpoint_command.cc http_server.cc row_output.cc run_command.cc
    state_command.cc stop_signals.cc sync_command.cc
  PUBLIC tailrace_config)

add_library(tailrace_allocator OBJECT allocator.cc)
target_link_libraries(tailrace_allocator PUBLIC mimalloc)

add_executable(tailrace main.cc)
target_compile_definitions(tailrace PRIVATE TAILRACE_VERSION="${PROJECT_VERSION}")
target_link_libraries(tailrace PRIVATE tailrace_allocator tailrace_daemon CLI11::CLI11)
