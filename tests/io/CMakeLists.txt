millrace_test(io_tests SOURCES spill_file_test.cpp LIBRARIES Threads::Threads)
