# What a handler library links. Its symbols are hidden and its C++ runtime is its own, so a handler
# from an older or newer compiler loads.
add_library(tailrace_sdk INTERFACE)
add_library(Tailrace::sdk ALIAS tailrace_sdk)
target_include_directories(tailrace_sdk INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_features(tailrace_sdk INTERFACE cxx_std_20)
target_compile_options(tailrace_sdk INTERFACE -fvisibility=hidden)
# The standard templates stay visible, and the daemon's libraries would stand in for them.
target_link_options(tailrace_sdk INTERFACE -static-libstdc++ LINKER:-Bsymbolic,--exclude-libs,ALL)
