add_subdirectory(rig)

# millrace_contract(<target> <file>...): tests that are compiled once, for every program that puts
# a queue through them.
function(millrace_contract target)
  add_library(${target} OBJECT ${ARGN})
  target_link_libraries(${target} PUBLIC millrace_queue_rig GTest::gmock)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${target} PRIVATE -O0)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${MILLRACE_UNITY_TESTS})
  millrace_warnings(${target})
endfunction()

# The whole contract is the part that needs one open queue, and the part that opens it again.
millrace_contract(millrace_local_contract contract/consuming.cpp contract/messages.cpp)
millrace_contract(millrace_queue_contract contract/crashes.cpp contract/reopening.cpp)
target_link_libraries(millrace_queue_contract INTERFACE
  millrace_local_contract $<TARGET_OBJECTS:millrace_local_contract>)

millrace_contract(millrace_control_contract
  contract/diagnosing.cpp contract/handling.cpp contract/inspecting.cpp contract/keys.cpp
  contract/limits.cpp contract/scheduling.cpp contract/steering.cpp contract/unique.cpp)
millrace_contract(millrace_statistics_contract contract/statistics.cpp)
target_include_directories(millrace_statistics_contract PRIVATE ${PROJECT_SOURCE_DIR}/src)

millrace_test(control_tests
  SOURCES controls_on_file_test.cpp first_release_queue_test.cpp memory_queue_test.cpp
    keyed_storm_test.cpp same_meaning_test.cpp
  LIBRARIES millrace_local_contract millrace_control_contract millrace_statistics_contract)

millrace_program(unsynced_worker SOURCES unsynced_worker.cpp LIBRARIES millrace_queue_worker)

find_package(SQLite3 REQUIRED)
millrace_test(queue_tests
  SOURCES file_contract_test.cpp file_edits_test.cpp file_faults_test.cpp
    file_format_test.cpp file_locks_test.cpp file_model_test.cpp file_pairing_test.cpp
    file_sharing_test.cpp file_upgrade_test.cpp file_controls_test.cpp file_statistics_test.cpp
    system_calls.cpp
  LIBRARIES millrace_queue_contract SQLite::SQLite3)
add_dependencies(queue_tests unsynced_worker)

if(MILLRACE_BUILD_EXAMPLES)
  target_sources(queue_tests PRIVATE example_test.cpp)
  add_dependencies(queue_tests consume)
endif()
