# An emulator is slow to start a thread, and one test starts tens of thousands.
if(CMAKE_CROSSCOMPILING_EMULATOR)
  set(time_limit PROPERTIES TIMEOUT 900)
endif()
millrace_test(pool_test
  SOURCES backpressure_test.cpp bounds_test.cpp callback_test.cpp elasticity_test.cpp future_test.cpp
    keys_test.cpp model_test.cpp nesting_test.cpp overflow_test.cpp permit_test.cpp rates_test.cpp
    shutdown_test.cpp statistics_test.cpp task_group_test.cpp task_test.cpp time_test.cpp
    turns_test.cpp work_queue_test.cpp
  LIBRARIES millrace::millrace ${time_limit})

if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT BUILD_SHARED_LIBS)
  target_sources(pool_test PRIVATE scarcity_test.cpp system_test.cpp thread_exit_test.cpp)
  target_link_options(pool_test PRIVATE LINKER:--wrap=pthread_create,--wrap=_Znwm)
endif()

millrace_test(pool_parts_test
  SOURCES parts/block_cache_test.cpp parts/capacity_test.cpp parts/lifecycle_test.cpp
    parts/key_table_test.cpp parts/pool_counters_test.cpp parts/rate_limiter_test.cpp
    parts/run_queue_test.cpp parts/scheduler_test.cpp parts/task_runner_test.cpp
    parts/timer_queue_test.cpp parts/wait_graph_test.cpp parts/wait_queue_test.cpp
    parts/workers_test.cpp
  LIBRARIES millrace::millrace)

add_test(NAME tasks.a_callable_of_the_wrong_shape_gets_one_error
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compile_errors ${CMAKE_CXX_COMPILER} -I${PROJECT_SOURCE_DIR}/include)
set_tests_properties(tasks.a_callable_of_the_wrong_shape_gets_one_error PROPERTIES LABELS quick TIMEOUT 180)
