find_package(Python 3.12 EXACT REQUIRED COMPONENTS Interpreter Development.Module Development.Embed)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

# The package `tailrace`. It imports in a plain Python too, for editors and tests.
set(package ${PROJECT_BINARY_DIR}/lib/python/tailrace)
tailrace_ship(tailrace lib/python/tailrace)
set(sources native/bindings.cc native/codec.cc native/handler_type.cc native/remote_host.cc
  native/times.cc)
nanobind_add_module(_native NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${sources})
tailrace_group_by_folder(_native ${sources})
target_link_libraries(_native PRIVATE Tailrace::sdk)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
set_target_properties(nanobind-static PROPERTIES
  EXPORT_COMPILE_COMMANDS OFF UNITY_BUILD OFF COMPILE_WARNING_AS_ERROR OFF)

# What the daemon loads when a pipeline asks for Python.
add_library(tailrace_python MODULE embedding.cc)
target_link_libraries(tailrace_python PRIVATE Python::Python ${CMAKE_DL_LIBS})
set_target_properties(tailrace_python PROPERTIES CXX_VISIBILITY_PRESET hidden UNITY_BUILD OFF)
add_dependencies(tailrace_python _native)
