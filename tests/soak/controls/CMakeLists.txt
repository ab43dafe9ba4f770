# These programs mostly wait, and compile several times quicker without optimisation.
add_compile_options(-O0)

add_library(millrace_soak_trace STATIC trace.cpp)
target_compile_features(millrace_soak_trace PUBLIC cxx_std_20)
target_include_directories(millrace_soak_trace PUBLIC
  ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
millrace_warnings(millrace_soak_trace)

millrace_program(soak_handler SOURCES handler.cpp LIBRARIES millrace_soak_trace Threads::Threads)
millrace_program(soak_library_worker SOURCES library_worker.cpp
  LIBRARIES millrace_soak_trace millrace::queues)

add_library(millrace_soak_scenario STATIC
  audit_accounts.cpp audit_limits.cpp audit_messages.cpp scenario.cpp)
target_link_libraries(millrace_soak_scenario PUBLIC
  millrace_soak_trace millrace::queues millrace_test_paths)
millrace_warnings(millrace_soak_scenario)
set_target_properties(millrace_soak_scenario PROPERTIES UNITY_BUILD ${MILLRACE_UNITY_TESTS})

millrace_test(soak_audit_tests SOURCES audits_test.cpp LIBRARIES millrace_soak_scenario)

set(name soak.every_control_holds_through_kills_and_an_operator)
millrace_program(soak_on_file SOURCES on_file.cpp LIBRARIES millrace_soak_scenario)
add_dependencies(soak_on_file millrace_cli soak_handler soak_library_worker)
add_test(NAME ${name}_on_a_file COMMAND soak_on_file 3)
set_tests_properties(${name}_on_a_file PROPERTIES LABELS quick TIMEOUT 180)

if(MILLRACE_WITH_POSTGRESQL)
  millrace_program(soak_on_postgres SOURCES on_postgres.cpp
    LIBRARIES millrace_soak_scenario millrace_postgres_rig)
  add_dependencies(soak_on_postgres millrace_cli soak_handler soak_library_worker)
  add_test(NAME ${name}_on_postgres COMMAND soak_on_postgres shared 3)
  set_tests_properties(${name}_on_postgres
    PROPERTIES LABELS postgres FIXTURES_REQUIRED postgres TIMEOUT 180)
endif()
