find_package(PkgConfig REQUIRED)
pkg_check_modules(pq REQUIRED IMPORTED_TARGET libpq>=14)

# The parts of the schema, in the order in which they run, become one string literal.
set(schema "")
foreach(part IN ITEMS
    tables push keys transitions claim limits exchange workers inspect statistics steer upkeep
    planning)
  file(READ schema/${part}.sql text)
  string(APPEND schema "${text}\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS schema/${part}.sql)
endforeach()
file(CONFIGURE OUTPUT generated/postgres_schema.inc CONTENT "R\"sql(@schema@)sql\"\n" @ONLY)
target_include_directories(millrace_queues PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

target_sources(millrace_queues PRIVATE
  address.cpp
  connection.cpp
  connection_pool.cpp
  exchange.cpp
  inspection.cpp
  keeper.cpp
  loan_ledger.cpp
  postgres_admin.cpp
  postgres_queue.cpp
  postgres_subscription.cpp
  push.cpp
  schema.cpp
  statement.cpp
  statistics.cpp
  values.cpp
  worker_session.cpp)
target_link_libraries(millrace_queues PRIVATE PkgConfig::pq)
