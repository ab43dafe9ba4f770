find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(uriparser REQUIRED IMPORTED_TARGET liburiparser)

target_sources(millrace_queues PRIVATE
  address.cpp copy_writer.cpp dead_letters.cpp key_order.cpp prefetch_window.cpp
  pushed_controls.cpp republisher.cpp retry_metadata.cpp session.cpp subscription.cpp tls.cpp)
target_link_libraries(millrace_queues PRIVATE OpenSSL::SSL PkgConfig::uriparser)
