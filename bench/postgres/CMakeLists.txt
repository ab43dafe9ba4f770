if(NOT TARGET millrace_postgres_rig)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/postgres/rig rig)
endif()

millrace_program(bench_postgres
  SOURCES backlog.cpp bare_table.cpp kills.cpp latency.cpp main.cpp pushes.cpp snapshot.cpp
    throughput.cpp
  LIBRARIES millrace_postgres_rig millrace_queue_rig)
