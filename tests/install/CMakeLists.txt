# Only so that the linter knows how to read them: the tests build them in a project of their own.
millrace_program(uses_pool SOURCES project/uses_pool.cpp LIBRARIES millrace::millrace)
set(programs uses_pool)
if(MILLRACE_BUILD_QUEUES)
  millrace_program(uses_queues SOURCES project/uses_queues.cpp LIBRARIES millrace::queues)
  list(APPEND programs uses_queues)
  if(MILLRACE_WITH_POSTGRESQL)
    millrace_program(uses_postgres SOURCES project/uses_postgres.cpp LIBRARIES millrace::queues)
    list(APPEND programs uses_postgres)
  endif()
endif()
set_target_properties(${programs} PROPERTIES EXCLUDE_FROM_ALL ON)

set(environment CXX=${CMAKE_CXX_COMPILER} MILLRACE_VERSION=${PROJECT_VERSION})
if(MILLRACE_USE_CCACHE AND MILLRACE_CCACHE)
  list(APPEND environment CMAKE_CXX_COMPILER_LAUNCHER=${MILLRACE_CCACHE})
endif()

function(install_test way)
  add_test(NAME outside_project.builds_through_${way}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${way} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR} ${ARGN})
  set_tests_properties(outside_project.builds_through_${way} PROPERTIES
    LABELS quick TIMEOUT 600 RESOURCE_LOCK install_manifest ENVIRONMENT "${environment}")
endfunction()

install_test(find_package ${programs})
install_test(pkg-config ${programs})
install_test(FetchContent uses_pool)
install_test(Conan uses_pool)
# With cold caches, it downloads Conan and compiles the pool twice.
set_tests_properties(outside_project.builds_through_Conan PROPERTIES TIMEOUT 1800 SKIP_RETURN_CODE 77)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(MILLRACE_BUILD_CLI AND DPKG_SHLIBDEPS)
  install_test(deb ${programs})
endif()
