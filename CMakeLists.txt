cmake_minimum_required(VERSION 3.29)
project(Tailrace VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT CMAKE_BUILD_TYPE)
  # Optimised, with enough debug information for a profile or a backtrace.
  add_compile_options(-O2 -g1)
endif()
set(TAILRACE_SANITIZE "" CACHE STRING "What -fsanitize gets, such as address,undefined or thread")
if(TAILRACE_SANITIZE)
  # With its checks in the code, GCC warns of paths that cannot be taken.
  add_compile_options(-O1 -fsanitize=${TAILRACE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -w)
  add_link_options(-fsanitize=${TAILRACE_SANITIZE})
  # Beside the address sanitizer, GCC's shared library ignores `log_path`. Its report from a daemon
  # that a test expects to fail would go unseen.
  if(TAILRACE_SANITIZE MATCHES undefined AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    add_link_options(-static-libubsan LINKER:--exclude-libs,libubsan.a)
  endif()
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
endif()
# Copying two fields as one vector just after each was written stalls the processor, on every row.
add_compile_options(-fno-tree-slp-vectorize)
# A failed invariant names its file, and a package must not name the machine that built it.
add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
add_compile_options(-Wall -Wextra -Wshadow -Wnon-virtual-dtor -Wno-missing-field-initializers)

# Here, since from a subfolder it reaches the cache and not the install script.
if(CMAKE_INSTALL_PREFIX_INITIALIZED_TO_DEFAULT)
  set_property(CACHE CMAKE_INSTALL_PREFIX PROPERTY VALUE /opt/tailrace)
endif()

find_package(Arrow REQUIRED)
find_package(AWSSDK REQUIRED COMPONENTS s3)
find_package(azure-identity-cpp REQUIRED CONFIG)
find_package(azure-storage-blobs-cpp REQUIRED CONFIG)
find_package(Boost REQUIRED CONFIG)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(ICU REQUIRED COMPONENTS i18n uc)
find_package(OpenSSL REQUIRED)
find_package(Parquet REQUIRED)
find_package(RocksDB REQUIRED)
find_package(Snappy REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(fmt REQUIRED)
find_package(google_cloud_cpp_storage REQUIRED CONFIG)
find_package(mimalloc REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(prometheus-cpp REQUIRED)
find_package(protobuf REQUIRED CONFIG)
find_package(re2 REQUIRED CONFIG)
find_package(roaring REQUIRED)
find_package(simdjson REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(zstd REQUIRED CONFIG)
find_library(ICONV_LIBRARY iconv REQUIRED)
find_library(RDKAFKA_LIBRARY rdkafka REQUIRED)

# A package is built twice: first to count what a training run executes, and then with those counts.
# Only the folders on a row's way take part, which also link as one unit.
set(TAILRACE_PROFILE "" CACHE STRING "generate or use, for a profile-guided unity build")
set(profiled_folders
  common/base common/row connectors/file connectors/formats engine/flow engine/handler handlers
  handlers/sql state)
set(profile_options.generate -fprofile-generate)
# Code that the training never ran is optimised as usual. Threads make the counts inexact.
set(profile_options.use -fprofile-use -fprofile-partial-training -fprofile-correction -flto -w)
if(TAILRACE_PROFILE STREQUAL generate)
  add_link_options(-fprofile-generate)
elseif(TAILRACE_PROFILE STREQUAL use)
  add_link_options(-flto=auto -w)
endif()

# With CMAKE_UNITY_BUILD, the files of one folder compile as one unit, in a third of the time. So
# their private names must differ.
function(tailrace_group_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source ${ARGN})
    cmake_path(GET source PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "in/${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    if(TAILRACE_PROFILE AND folder IN_LIST profiled_folders)
      # Options on a source would take it out of its unit, so they go on the unit's own file.
      set_source_files_properties(
        ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}.dir/Unity/unity_${group}_cxx.cxx
        PROPERTIES COMPILE_OPTIONS "${profile_options.${TAILRACE_PROFILE}}")
    endif()
  endforeach()
endfunction()

# Lets a target include the current folder's headers as "<name>/...". A target sees the headers of
# the folders that it links and no others, so an include against the layering does not compile.
function(tailrace_include_root target scope name)
  set(include_root ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${include_root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_root}/${name} SYMBOLIC)
  target_include_directories(${target} ${scope} ${include_root})
endfunction()

# For code that goes into libtailrace_daemon.so, whose functions nothing replaces.
function(tailrace_compile_for_daemon target)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
endfunction()

# Makes the current folder the library tailrace_<name>.
function(tailrace_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;PUBLIC;PRIVATE")
  add_library(tailrace_${name} STATIC ${arg_SOURCES})
  tailrace_compile_for_daemon(tailrace_${name})
  tailrace_group_by_folder(tailrace_${name} ${arg_SOURCES})
  tailrace_include_root(tailrace_${name} PUBLIC ${name})
  target_link_libraries(tailrace_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
endfunction()

# Copies a folder's files to their place beside the binary, so that the build folder is laid out as
# an installation is.
function(tailrace_ship folder destination)
  file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${folder}/*)
  list(FILTER names EXCLUDE REGEX __pycache__)
  foreach(name ${names})
    configure_file(${folder}/${name} ${PROJECT_BINARY_DIR}/${destination}/${name} COPYONLY)
  endforeach()
endfunction()

add_subdirectory(common)
add_subdirectory(state)
add_subdirectory(sdk)
add_subdirectory(handlers)
add_subdirectory(engine)
add_subdirectory(connectors)
add_subdirectory(config)
add_subdirectory(daemon)
add_subdirectory(examples)
add_subdirectory(deploy)
add_subdirectory(tests)
