millrace_test(consumer_tests
  SOURCES adaptive_test.cpp busy_pause_test.cpp busy_test.cpp byte_budget_test.cpp
    byte_ledger_test.cpp consumer_test.cpp dispatcher_test.cpp fetch_limit_test.cpp future_test.cpp
    handler_runner_test.cpp inbox_test.cpp notice_test.cpp permit_pool_test.cpp quarantine_test.cpp
    rate_pacer_test.cpp rate_test.cpp retry_policy_test.cpp shared_pool_test.cpp
    start_guard_test.cpp window_limit_test.cpp
  LIBRARIES millrace_queue_rig)

if(NOT BUILD_SHARED_LIBS)
  millrace_test(consumer_scarcity_tests SOURCES scarcity_test.cpp LIBRARIES millrace_queue_rig)
  target_link_options(consumer_scarcity_tests PRIVATE LINKER:--wrap=_Znwm)
endif()

if(MILLRACE_WITH_ACTIVEMQ OR MILLRACE_WITH_RABBITMQ)
  millrace_test(consumer_window_tests
    SOURCES broker_window_test.cpp ../brokers/fake/fake_broker.cpp
    LIBRARIES millrace::queues)
endif()
