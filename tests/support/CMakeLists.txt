# The tests and the benchmarks both use this directory, and either may be built alone.
add_library(millrace_test_paths STATIC paths.cpp)
target_compile_features(millrace_test_paths PUBLIC cxx_std_20)
target_include_directories(millrace_test_paths PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(millrace_test_paths PRIVATE
  MILLRACE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" MILLRACE_BUILD_DIR="${PROJECT_BINARY_DIR}")
millrace_warnings(millrace_test_paths)

add_library(millrace_test_proxy STATIC EXCLUDE_FROM_ALL proxy.cpp)
target_compile_features(millrace_test_proxy PUBLIC cxx_std_20)
target_include_directories(millrace_test_proxy PUBLIC
  ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(millrace_test_proxy PUBLIC Threads::Threads)
millrace_warnings(millrace_test_proxy)
