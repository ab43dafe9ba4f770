millrace_program(bench_ui
  SOURCES main.cpp
  LIBRARIES millrace_postgres_rig millrace_queue_rig ${MILLRACE_CIVETWEB_LIBRARY})
add_dependencies(bench_ui millrace_cli)
target_include_directories(bench_ui SYSTEM PRIVATE ${MILLRACE_CIVETWEB_INCLUDE_DIR})
target_compile_definitions(bench_ui PRIVATE MILLRACE_COMMAND="$<TARGET_FILE:millrace_cli>")
