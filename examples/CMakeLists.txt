add_library(examples MODULE totals.cc sessions.cc weighted_mean.cc devices/devices.cc)
target_link_libraries(examples PRIVATE Tailrace::sdk)
set_target_properties(examples PROPERTIES CXX_STANDARD 20 UNITY_BUILD OFF)
