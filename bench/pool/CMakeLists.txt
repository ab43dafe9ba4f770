find_package(CLI11 REQUIRED)
find_package(TBB REQUIRED)
set(contenders ${CMAKE_CURRENT_BINARY_DIR}/contenders)

millrace_program(bench_pool SOURCES main.cpp LIBRARIES CLI11::CLI11 Threads::Threads)
target_compile_definitions(bench_pool PRIVATE MILLRACE_CONTENDERS="${contenders}")
target_compile_options(bench_pool PRIVATE -O1)

add_library(bench_allocations OBJECT allocations.cpp)
target_compile_features(bench_allocations PUBLIC cxx_std_20)

# contender(<name> <source> <library>...): each is a program, so that none affects another.
function(contender name source)
  millrace_program(contender_${name} SOURCES contenders/${source}
    LIBRARIES bench_allocations Threads::Threads ${ARGN})
  set_target_properties(contender_${name} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${contenders})
  add_dependencies(bench_pool contender_${name})
endfunction()

contender(millrace millrace.cpp millrace::millrace)
contender(asio asio.cpp)
contender(tbb tbb.cpp TBB::tbb)
contender(moodycamel moodycamel.cpp)
contender(mutex mutex.cpp)

add_subdirectory(scheduling)

# The pool without its timings. What it leaves out, it takes from the real library.
set(untimed_sources ${MILLRACE_POOL_SOURCES})
list(FILTER untimed_sources EXCLUDE REGEX "/timings.cpp$")
add_library(untimed_pool STATIC ${untimed_sources})
set_target_properties(untimed_pool PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
  POSITION_INDEPENDENT_CODE ON EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(untimed_pool PRIVATE untimed ${PROJECT_SOURCE_DIR}/src)
target_compile_options(untimed_pool PRIVATE $<TARGET_PROPERTY:millrace,COMPILE_OPTIONS>)
target_link_libraries(untimed_pool PUBLIC millrace::millrace)
contender(untimed millrace.cpp untimed_pool)

set(MILLRACE_FOLLY_PREFIX "" CACHE PATH "Where folly is installed, to have it as a peer")
if(MILLRACE_FOLLY_PREFIX)
  contender(folly folly.cpp folly glog fmt)
  target_include_directories(contender_folly SYSTEM PRIVATE ${MILLRACE_FOLLY_PREFIX}/include)
  target_link_directories(contender_folly PRIVATE ${MILLRACE_FOLLY_PREFIX}/lib)
  target_compile_definitions(contender_folly PRIVATE GLOG_USE_GLOG_EXPORT)
endif()

find_package(Java 11 COMPONENTS Development QUIET)
if(Java_FOUND)
  add_custom_command(OUTPUT ${contenders}/Executor.class DEPENDS contenders/Executor.java
    COMMAND ${Java_JAVAC_EXECUTABLE} -d ${contenders} ${CMAKE_CURRENT_SOURCE_DIR}/contenders/Executor.java)
  target_sources(bench_pool PRIVATE ${contenders}/Executor.class)
  file(GENERATE OUTPUT ${contenders}/java
    CONTENT "#!/bin/sh\nexec '${Java_JAVA_EXECUTABLE}' -cp '${contenders}' Executor \"$@\"\n"
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
endif()
