millrace_test(fake_broker_tests
  SOURCES copies_test.cpp fake_broker.cpp keys_test.cpp redelivery_test.cpp stall_test.cpp
    window_test.cpp
  LIBRARIES millrace::queues)
