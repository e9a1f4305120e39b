tailrace_library(daemon
  SOURCES
    assembly.cc check_command.cc checkpoint_command.cc http_server.cc row_output.cc run_command.cc
    state_command.cc stop_signals.cc sync_command.cc
  PUBLIC tailrace_config)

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
