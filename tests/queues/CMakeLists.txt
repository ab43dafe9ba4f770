add_subdirectory(rig)

# The contract, compiled once for every program that puts a queue through it.
add_library(millrace_queue_contract OBJECT
  contract/consuming.cpp contract/crashes.cpp contract/messages.cpp)
target_link_libraries(millrace_queue_contract PUBLIC millrace_queue_rig GTest::gmock)
target_include_directories(millrace_queue_contract PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(millrace_queue_contract PRIVATE -O0)
set_target_properties(millrace_queue_contract PROPERTIES UNITY_BUILD ${MILLRACE_UNITY_TESTS})
millrace_warnings(millrace_queue_contract)

millrace_program(unsynced_worker SOURCES unsynced_worker.cpp LIBRARIES millrace_queue_worker)

find_package(SQLite3 REQUIRED)
millrace_test(queue_tests
  SOURCES file_contract_test.cpp file_edits_test.cpp file_faults_test.cpp
    file_format_test.cpp file_locks_test.cpp file_model_test.cpp file_pairing_test.cpp
    file_sharing_test.cpp file_upgrade_test.cpp file_controls_test.cpp system_calls.cpp
  LIBRARIES millrace_queue_contract SQLite::SQLite3)
add_dependencies(queue_tests unsynced_worker)

if(MILLRACE_BUILD_EXAMPLES)
  target_sources(queue_tests PRIVATE example_test.cpp)
  add_dependencies(queue_tests consume)
endif()
