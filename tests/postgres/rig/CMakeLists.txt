# Throwaway PostgreSQL servers and plain SQL on them, for the tests and the benchmarks.
find_package(PkgConfig REQUIRED)
pkg_check_modules(pq REQUIRED IMPORTED_TARGET libpq)

add_library(millrace_postgres_rig STATIC pgbouncer.cpp server.cpp sql_session.cpp)
target_compile_features(millrace_postgres_rig PUBLIC cxx_std_20)
target_include_directories(millrace_postgres_rig PUBLIC
  ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(millrace_postgres_rig PUBLIC PkgConfig::pq millrace_test_paths)
millrace_warnings(millrace_postgres_rig)
