find_package(PkgConfig REQUIRED)
pkg_check_modules(rabbitmq REQUIRED IMPORTED_TARGET librabbitmq>=0.11)

target_sources(millrace_queues PRIVATE
  address.cpp connection.cpp dead_cursor.cpp decoded_headers.cpp envelope.cpp inspection.cpp
  login.cpp publisher.cpp queue.cpp receiver.cpp restart_marker.cpp topology.cpp)
target_link_libraries(millrace_queues PRIVATE PkgConfig::rabbitmq)
