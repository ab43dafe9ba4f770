# The sources above the seam, which the interleaving tests build again on a simulated port.
set(pool_sources
  admission.cpp async_request.cpp backlog.cpp block_cache.cpp capacity.cpp completion.cpp errors.cpp
  eviction.cpp feedback.cpp feeding.cpp future_state.cpp group_state.cpp key_places.cpp
  key_table.cpp limits.cpp nesting.cpp offering.cpp overflow.cpp periodic.cpp place_request.cpp
  pool_core.cpp pool_counters.cpp priority_queue.cpp rate_limiter.cpp run_queue.cpp scheduler.cpp
  scheduling.cpp shutdown.cpp task_group.cpp task_key.cpp task_runner.cpp thread_pool.cpp timer.cpp
  timings.cpp turns.cpp wait_graph.cpp wait_queue.cpp waiting.cpp worker.cpp worker_set.cpp)
list(TRANSFORM pool_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(MILLRACE_POOL_SOURCES ${pool_sources} PARENT_SCOPE)

if(CMAKE_SYSTEM_NAME STREQUAL "Linux" AND NOT MILLRACE_PORTABLE_PARKING)
  set(parking futex)
else()
  set(parking portable)
endif()

millrace_library(millrace millrace ${pool_sources}
  ../port/cgroup.cpp ../port/thread.cpp ../port/thread_attributes.cpp
  ../port/parking_${parking}.cpp)
target_link_libraries(millrace PUBLIC Threads::Threads)

# As one unit the fast path is inlined across files, and the build takes a fraction of the time.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set_source_files_properties(${pool_sources} PROPERTIES UNITY_GROUP pool)
  set_target_properties(millrace PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endif()
target_compile_options(millrace PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
