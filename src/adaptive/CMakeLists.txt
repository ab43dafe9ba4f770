# Part of the pool's library, though built on its public interface and its feedback.
set(adaptive_sources
  adaptive_threads.cpp controller.cpp history.cpp hold_verdict.cpp holds.cpp latency_watch.cpp
  load_monitor.cpp noise.cpp period.cpp scheduler.cpp shedding.cpp size_verdict.cpp
  supply_verdict.cpp trial.cpp trial_plan.cpp verdict.cpp)
target_sources(millrace PRIVATE ${adaptive_sources})
set_source_files_properties(${adaptive_sources} TARGET_DIRECTORY millrace
  PROPERTIES UNITY_GROUP adaptive)
