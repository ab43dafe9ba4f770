# The fibers use glibc's ucontext, which the sanitizers can't follow. Parking is simulated, so the
# portable build would only repeat these tests.
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR CMAKE_CXX_FLAGS MATCHES "-fsanitize"
    OR MILLRACE_PORTABLE_PARKING)
  return()
endif()

add_library(simulated_port INTERFACE)
target_compile_features(simulated_port INTERFACE cxx_std_20)
target_compile_definitions(simulated_port INTERFACE
  MILLRACE_SIMULATED_PORT="simulation/simulated_port.hpp")
target_include_directories(simulated_port INTERFACE
  ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)

# The pool's own sources, built again on the simulated port. Linting them once is enough.
add_library(simulated_pool OBJECT ${MILLRACE_POOL_SOURCES})
set_target_properties(simulated_pool PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_library(simulation OBJECT
  rig.cpp simulation/explorer.cpp simulation/machine.cpp simulation/report.cpp
  simulation/schedule.cpp simulation/simulated_port.cpp simulation/simulation.cpp)

foreach(library simulated_pool simulation)
  target_link_libraries(${library} PUBLIC simulated_port)
  target_compile_options(${library} PRIVATE -O1)  # They run half a million times.
  millrace_warnings(${library})
  set_target_properties(${library} PROPERTIES
    UNITY_BUILD ${MILLRACE_UNITY_TESTS} UNITY_BUILD_BATCH_SIZE 0)
endforeach()

millrace_test(interleaving_tests
  SOURCES
    check.cpp explorer_test.cpp
    admission_test.cpp futures_test.cpp groups_test.cpp keys_test.cpp rates_test.cpp
    shutdown_test.cpp storm_test.cpp time_test.cpp workers_test.cpp
  LIBRARIES simulated_pool simulation)
