# Both are header-only and unseen by users, so only their directories are passed on.
find_path(MILLRACE_ASIO_INCLUDE_DIR asio/io_context.hpp REQUIRED)
find_path(MILLRACE_JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)
target_include_directories(millrace_queues SYSTEM PRIVATE
  ${MILLRACE_ASIO_INCLUDE_DIR} ${MILLRACE_JSON_INCLUDE_DIR})

target_sources(millrace_queues PRIVATE
  connection.cpp
  delays.cpp
  endpoint.cpp
  frame.cpp
  isolation.cpp
  letter.cpp
  packing.cpp
  queue.cpp
  session.cpp
  statistics.cpp
  text.cpp
  transaction.cpp
  transport.cpp)
