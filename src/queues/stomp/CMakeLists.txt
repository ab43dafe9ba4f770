# These are header-only and unseen by users, so only their directories are passed on.
find_path(MILLRACE_ASIO_INCLUDE_DIR asio/io_context.hpp REQUIRED)
find_path(MILLRACE_JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/utfcpp.cmake)
target_include_directories(millrace_queues SYSTEM PRIVATE
  ${MILLRACE_ASIO_INCLUDE_DIR} ${MILLRACE_JSON_INCLUDE_DIR} ${MILLRACE_UTFCPP_INCLUDE_DIR})

target_sources(millrace_queues PRIVATE
  address.cpp
  connection.cpp
  controls.cpp
  dead_cursor.cpp
  frame.cpp
  groups.cpp
  packing.cpp
  publisher.cpp
  queue.cpp
  receiver.cpp
  statistics.cpp
  stomp_message.cpp
  text.cpp
  transaction.cpp
  transport.cpp)
