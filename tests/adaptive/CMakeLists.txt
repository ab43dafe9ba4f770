millrace_test(controller_tests SOURCES controller_test.cpp LIBRARIES millrace::millrace)
target_compile_options(controller_tests PRIVATE -O1) # They simulate millions of tasks.
millrace_test(adaptive_tests SOURCES adaptive_test.cpp hold_verdict_test.cpp verdict_test.cpp
  LIBRARIES millrace::millrace)
