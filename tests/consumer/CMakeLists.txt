millrace_test(consumer_tests
  SOURCES consumer_test.cpp
  LIBRARIES millrace_queue_rig)

if(NOT BUILD_SHARED_LIBS)
  millrace_test(consumer_scarcity_tests SOURCES scarcity_test.cpp LIBRARIES millrace_queue_rig)
  target_link_options(consumer_scarcity_tests PRIVATE LINKER:--wrap=_Znwm)
endif()
