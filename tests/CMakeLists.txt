set(MILLRACE_GTEST_SOURCES "" CACHE PATH "GoogleTest's sources, if the installed build does not suit")
if(MILLRACE_GTEST_SOURCES)
  set(INSTALL_GTEST OFF)
  add_subdirectory(${MILLRACE_GTEST_SOURCES} googletest EXCLUDE_FROM_ALL)
  target_compile_options(gtest PRIVATE -O0 -w)
  target_compile_options(gmock PRIVATE -O0 -w)
else()
  find_package(GTest REQUIRED)
endif()
include(GoogleTest)

# millrace_add_cases(<target> [SUITES_WITH <word>] [PREFIX <prefix>]
#                    [PROPERTIES <test property> <value>...])
#
# Makes a CTest test of each case of a GoogleTest program, or of those whose suite has the word in
# its name. The cases of a suite whose name ends in _timing run while no other test does.
function(millrace_add_cases target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "SUITES_WITH;PREFIX" "PROPERTIES")
  set(suite "*")
  if(arg_SUITES_WITH)
    set(suite "*${arg_SUITES_WITH}*")
  endif()
  set(timing "${suite}_timing.*:${suite}_timing/*.*") # The second is the form of a typed suite.
  # The contract is one suite, so that whoever puts a queue through it can't leave a part out.
  string(APPEND timing ":${suite}/queue_contract.a_stop_on_an_empty_queue_ends_within_*")
  set(options DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES)
  if(arg_PREFIX)
    list(APPEND options TEST_PREFIX ${arg_PREFIX})
  endif()
  list(APPEND options PROPERTIES TIMEOUT 180 ${arg_PROPERTIES})
  gtest_discover_tests(${target} TEST_FILTER ${suite}.*-${timing} ${options})
  gtest_discover_tests(${target} TEST_FILTER ${timing} ${options} RUN_SERIAL ON)
endfunction()

# millrace_test(<target> SOURCES <file>... LIBRARIES <library>... [LABEL <label>]
#               [PROPERTIES <test property> <value>...])
#
# A GoogleTest program, each of whose cases is a CTest test. Its sources are compiled as one unit
# and without optimisation, which is several times quicker, so their private names must differ.
function(millrace_test target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "LABEL" "SOURCES;LIBRARIES;PROPERTIES")
  millrace_program(${target} SOURCES ${arg_SOURCES}
    LIBRARIES ${arg_LIBRARIES} millrace_test_paths GTest::gmock GTest::gtest_main)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${target} PRIVATE -O0)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${MILLRACE_UNITY_TESTS} UNITY_BUILD_BATCH_SIZE 0)
  if(NOT arg_LABEL)
    set(arg_LABEL quick)
  endif()
  millrace_add_cases(${target} PROPERTIES LABELS ${arg_LABEL} ${arg_PROPERTIES})
endfunction()

option(MILLRACE_UNITY_TESTS "Compile each test program as one unit" ON)
option(MILLRACE_BROKER_TESTS "Build the tests that need a broker" ON)

add_subdirectory(pool)
add_subdirectory(interleavings)
add_subdirectory(adaptive)
add_subdirectory(integrations)
if(MILLRACE_BUILD_QUEUES)
  add_subdirectory(io)
  add_subdirectory(queues)
  add_subdirectory(consumer)
  add_subdirectory(brokers)
  if(MILLRACE_WITH_ACTIVEMQ)
    add_subdirectory(stomp)
  endif()
endif()
if(MILLRACE_INSTALL)
  add_subdirectory(install)
  if(MILLRACE_BUILD_QUEUES)
    add_subdirectory(docs)
  endif()
endif()
if(MILLRACE_BUILD_CLI)
  add_subdirectory(cli)
  add_subdirectory(soak)
endif()
