# An installation is the build folder's layout, with the libraries and the Python that it links.
install(CODE [[
  if(CMAKE_INSTALL_PREFIX MATCHES "^(/usr(/local)?)?/?$")
    message(FATAL_ERROR "Tailrace's own libraries would hide the system's in ${CMAKE_INSTALL_PREFIX}/lib. "
      "Give it a folder of its own, such as --prefix /opt/tailrace")
  endif()]])

function(tailrace_install_binary target destination)
  file(RELATIVE_PATH to_libraries /${destination} /lib)
  install(PROGRAMS $<TARGET_FILE:${target}> DESTINATION ${destination})
  install(CODE "file(RPATH_SET NEW_RPATH [[$ORIGIN/${to_libraries}]]
    FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${destination}/$<TARGET_FILE_NAME:${target}>\")")
endfunction()
tailrace_install_binary(tailrace bin)
tailrace_install_binary(tailrace_module lib)
tailrace_install_binary(examples lib)
tailrace_install_binary(tailrace_builtin lib)
tailrace_install_binary(tailrace_python lib)
tailrace_install_binary(_native lib/python/tailrace)

set(litter REGEX "/(__pycache__|_native[^/]*\\.so)$" EXCLUDE)
install(DIRECTORY ${PROJECT_BINARY_DIR}/include ${PROJECT_BINARY_DIR}/share DESTINATION .)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/cmake ${PROJECT_BINARY_DIR}/lib/python DESTINATION lib ${litter})
install(DIRECTORY ../examples DESTINATION share/tailrace ${litter} REGEX "/(demo|examples/CMakeLists.txt)$" EXCLUDE)
install(DIRECTORY kubernetes monitoring systemd DESTINATION share/tailrace)
install(DIRECTORY ../docs DESTINATION share/doc/tailrace)
install(FILES ../README.md DESTINATION share/doc/tailrace)

find_package(Python 3.12 EXACT REQUIRED COMPONENTS Interpreter)
install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND [[${Python_EXECUTABLE}]] -I -B
  [[${CMAKE_CURRENT_SOURCE_DIR}/package/bundle.py]] \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\" [[${CMAKE_STRIP}]])")
