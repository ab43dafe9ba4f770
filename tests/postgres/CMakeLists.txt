add_subdirectory(rig)

# CTest starts one server for all, and only if a test that needs it is selected.
set(script ${CMAKE_CURRENT_SOURCE_DIR}/rig/server)
add_test(NAME start_postgres COMMAND ${script} create ${PROJECT_BINARY_DIR}/postgres)
add_test(NAME remove_postgres COMMAND ${script} remove ${PROJECT_BINARY_DIR}/postgres)
set_tests_properties(start_postgres PROPERTIES FIXTURES_SETUP postgres LABELS postgres)
set_tests_properties(remove_postgres PROPERTIES FIXTURES_CLEANUP postgres LABELS postgres)

millrace_test(postgres_tests
  SOURCES access_test.cpp address_test.cpp claim_test.cpp contract_test.cpp lease_test.cpp
    liveness_test.cpp outage_test.cpp schema_test.cpp specimen_test.cpp transaction_test.cpp
  LIBRARIES millrace_postgres_rig millrace_test_proxy millrace_queue_contract millrace_control_contract
    millrace_statistics_contract
  LABEL postgres PROPERTIES FIXTURES_REQUIRED postgres)
if(MILLRACE_BUILD_CLI)
  target_sources(postgres_tests PRIVATE command_test.cpp)
  add_dependencies(postgres_tests millrace_cli)
endif()

millrace_program(short_lease_worker SOURCES short_lease_worker.cpp LIBRARIES millrace_queue_worker)
add_dependencies(postgres_tests short_lease_worker)
