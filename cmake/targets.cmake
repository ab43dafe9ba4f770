# Gives a target the project's warnings, privately, so that they never reach a user's code.
function(millrace_warnings target)
  if(CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
    target_compile_options(${target} PRIVATE
      -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wnon-virtual-dtor -Wold-style-cast
      $<$<BOOL:${MILLRACE_WARNINGS_AS_ERRORS}>:-Werror>)
  endif()
endfunction()

# millrace_library(<target> <public name> <source>...): a library that users link as
# millrace::<public name>, from the build tree or installed.
function(millrace_library target public_name)
  add_library(${target} ${ARGN})
  add_library(millrace::${public_name} ALIAS ${target})
  # A minor release may change the binary interface, so the soname has both numbers.
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${public_name}
    POSITION_INDEPENDENT_CODE ON
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${PROJECT_SOURCE_DIR}/src)
  millrace_warnings(${target})
  # An export set each, so that a user of the pool needs none of the other layers' packages.
  if(MILLRACE_INSTALL)
    install(TARGETS ${target} EXPORT ${public_name})
    install(EXPORT ${public_name} NAMESPACE millrace:: FILE ${public_name}-targets.cmake
      DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/millrace)
  endif()
endfunction()

# millrace_program(<target> SOURCES <file>... LIBRARIES <library>...): an executable in bin/.
function(millrace_program target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${target} ${arg_SOURCES})
  target_compile_features(${target} PRIVATE cxx_std_20)
  target_link_libraries(${target} PRIVATE ${arg_LIBRARIES})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  millrace_warnings(${target})
endfunction()
