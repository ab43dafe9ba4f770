# map_shapes_test.cpp is first, since its macros must come before the headers.
millrace_test(integration_tests
  SOURCES map_shapes_test.cpp batch_sizing_test.cpp batching_test.cpp coroutine_test.cpp
    handover_test.cpp map_test.cpp
  LIBRARIES millrace::millrace)

# The pool alone needs neither Asio nor prometheus-cpp, and so neither do its tests.
if(MILLRACE_BUILD_QUEUES)
  millrace_test(asio_tests SOURCES asio_test.cpp LIBRARIES millrace::millrace)
  target_compile_definitions(asio_tests PRIVATE ASIO_HAS_CO_AWAIT=1) # Asio 1.22 misses it in clang.

  find_package(PkgConfig REQUIRED)
  pkg_check_modules(prometheus_core REQUIRED IMPORTED_TARGET prometheus-cpp-core)
  millrace_test(prometheus_tests
    SOURCES prometheus_test.cpp LIBRARIES millrace::millrace PkgConfig::prometheus_core)
  millrace_test(prometheus_consumer_tests
    SOURCES prometheus_consumer_test.cpp LIBRARIES millrace::queues PkgConfig::prometheus_core)
endif()
