millrace_program(soak_worker SOURCES worker.cpp LIBRARIES millrace::queues)
add_dependencies(soak_worker millrace_cli)

add_test(NAME soak.the_accounts_add_up_after_resizes_exceptions_kills_and_a_full_disk
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run $<TARGET_FILE_DIR:soak_worker> 3)
set_tests_properties(soak.the_accounts_add_up_after_resizes_exceptions_kills_and_a_full_disk
  PROPERTIES LABELS quick TIMEOUT 180 SKIP_RETURN_CODE 77)

add_subdirectory(controls)
