millrace_test(pool_test
  SOURCES backpressure_test.cpp bounds_test.cpp elasticity_test.cpp future_test.cpp model_test.cpp
    nesting_test.cpp overflow_test.cpp permit_test.cpp shutdown_test.cpp statistics_test.cpp
    task_test.cpp work_queue_test.cpp
  LIBRARIES millrace::millrace)

if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT BUILD_SHARED_LIBS)
  target_sources(pool_test PRIVATE scarcity_test.cpp system_test.cpp)
  target_link_options(pool_test PRIVATE LINKER:--wrap=pthread_create,--wrap=_Znwm)
endif()
