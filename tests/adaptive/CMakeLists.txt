if(NOT TARGET millrace_simulator)
  add_subdirectory(../simulator simulator)
endif()

set(simulated controller_test.cpp)
if(NOT CMAKE_CXX_FLAGS MATCHES "sanitize") # One thread, the same code, and many times slower.
  list(APPEND simulated workloads_test.cpp)
endif()
millrace_test(controller_tests SOURCES ${simulated} LIBRARIES millrace_simulator)
millrace_test(adaptive_tests
  SOURCES adaptive_test.cpp history_test.cpp hold_verdict_test.cpp supply_verdict_test.cpp
    verdict_test.cpp
  LIBRARIES millrace::millrace)
