# The tests and the benchmarks both use this directory, and either may be built alone.
add_library(millrace_queue_worker OBJECT worker.cpp)
target_link_libraries(millrace_queue_worker PUBLIC millrace::queues)
target_include_directories(millrace_queue_worker PUBLIC ${PROJECT_SOURCE_DIR}/tests)
millrace_warnings(millrace_queue_worker)
millrace_program(queue_worker SOURCES main.cpp LIBRARIES millrace_queue_worker)

add_library(millrace_queue_rig INTERFACE)
add_dependencies(millrace_queue_rig queue_worker)
target_link_libraries(millrace_queue_rig INTERFACE millrace::queues millrace_test_paths)
