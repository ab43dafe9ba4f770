find_package(nlohmann_json REQUIRED)

millrace_test(cli_tests
  SOURCES dead_test.cpp full_disk_test.cpp lifetime_test.cpp limits_test.cpp manuals_test.cpp
          messages_test.cpp output_test.cpp parts_test.cpp password_test.cpp processes_test.cpp
          push_controls_test.cpp push_test.cpp slow_reader_test.cpp usage_test.cpp values_test.cpp
          work_controls_test.cpp work_test.cpp
  LIBRARIES millrace_cli_parts nlohmann_json::nlohmann_json)
add_dependencies(cli_tests millrace_cli millrace_man)

millrace_test(cli_batch_tests
  SOURCES completion_test.cpp grouping_test.cpp handler_pool_test.cpp persistent_test.cpp
          recipes_test.cpp records_test.cpp run_test.cpp state_test.cpp templates_test.cpp
  LIBRARIES millrace_cli_parts nlohmann_json::nlohmann_json)
add_dependencies(cli_batch_tests millrace_cli)

# The demo's time is promised of the real program. A sanitizer makes each job far slower to start.
set(demo_seconds 15)
set(is_sanitized false)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(demo_seconds 120)
  set(is_sanitized true)
endif()
set(may_lose_signals false)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  set(may_lose_signals true)
endif()
target_compile_definitions(cli_tests PRIVATE
  MILLRACE_HAS_POSTGRESQL=$<IF:$<BOOL:${MILLRACE_WITH_POSTGRESQL}>,true,false>
  MILLRACE_MAY_LOSE_SIGNALS="${may_lose_signals}"
  MILLRACE_DEMO_SECONDS="${demo_seconds}"
  MILLRACE_VERSION="${PROJECT_VERSION}")
target_compile_definitions(cli_batch_tests PRIVATE MILLRACE_IS_SANITIZED=${is_sanitized})
