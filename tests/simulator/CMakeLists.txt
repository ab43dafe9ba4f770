# Optimised, since it simulates millions of tasks. The benchmarks use it too.
add_library(millrace_simulator STATIC diagnosing.cpp scoring.cpp workloads.cpp world.cpp)
target_include_directories(millrace_simulator PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(millrace_simulator PUBLIC millrace::millrace)
target_compile_options(millrace_simulator PRIVATE -O2)
set_target_properties(millrace_simulator PROPERTIES UNITY_BUILD "${MILLRACE_UNITY_TESTS}")
millrace_warnings(millrace_simulator)
