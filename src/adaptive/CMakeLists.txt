# Part of the pool's library, though built on its public interface and its count of busy answers.
set(adaptive_sources
  adaptive_threads.cpp controller.cpp hold_verdict.cpp holds.cpp load_monitor.cpp period.cpp
  scheduler.cpp verdict.cpp)
target_sources(millrace PRIVATE ${adaptive_sources})
set_source_files_properties(${adaptive_sources} TARGET_DIRECTORY millrace
  PROPERTIES UNITY_GROUP adaptive)
