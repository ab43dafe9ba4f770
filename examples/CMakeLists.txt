# example(<name> [TIMING] [ARGS <argument>...] PRINTS <regex> [LIBRARIES <library>...])
#
# Builds <name>.cpp. Its test runs it with ARGS, and expects success and output that matches PRINTS.
# TIMING says that the output depends on measured time, so that the test has to run alone.
function(example name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "TIMING" "PRINTS" "ARGS;LIBRARIES")
  millrace_program(${name} SOURCES ${name}.cpp LIBRARIES millrace::millrace ${arg_LIBRARIES})
  if(MILLRACE_BUILD_TESTS)
    add_test(NAME example.${name} COMMAND
      ${PROJECT_SOURCE_DIR}/tests/support/prints ${arg_PRINTS} $<TARGET_FILE:${name}> ${arg_ARGS})
    set_tests_properties(example.${name} PROPERTIES LABELS quick TIMEOUT 180 RUN_SERIAL ${arg_TIMING})
  endif()
endfunction()

example(checksums ARGS ${PROJECT_SOURCE_DIR}/tests/pool/cgroups cpu.max receipts.txt
  PRINTS "checksummed 11 files .* wrote 3 receipts")
example(event_loop PRINTS "500 requests answered: [1-9][0-9]* served")
example(diagnose TIMING PRINTS "The producer is the limit: 4 threads")
example(adaptive TIMING PRINTS "s: ([6-9]|1[0-9]) threads")
example(queue_wait TIMING PRINTS "[1-3] ran and [3-5] expired")
example(ordered_events PRINTS "400 events of 40 customers .* 0 out of order, 0 over the rate")
example(map PRINTS "6171 is the first .* take 111, 118 and 178")
example(coroutines PRINTS "the squares add up to 338350")

# These use the packages that the command needs.
if(MILLRACE_BUILD_CLI)
  find_package(CLI11 REQUIRED)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(prometheus_pull REQUIRED IMPORTED_TARGET prometheus-cpp-pull prometheus-cpp-core)

  example(compare TIMING
    ARGS --tasks 60 --task-time 20ms --retry 30ms --thread-cap 25 LIBRARIES CLI11::CLI11
    PRINTS "thread-per-task +60 .*unbounded +60 .*retry +60 .*blocking +60 +[0-9]+ +(1[0-9]|20) ")
  example(asio_server TIMING
    PRINTS "pong in [0-9.]+ ms. [1-9][0-9] sessions wait for a place. [1-9][0-9]* served")
  target_compile_definitions(asio_server PRIVATE ASIO_HAS_CO_AWAIT=1) # Asio 1.22 misses it in clang.
  example(metrics LIBRARIES PkgConfig::prometheus_pull PRINTS "outcome=.completed.. 100")
  if(MILLRACE_BUILD_TESTS)
    add_test(NAME example.metrics_satisfy_promtool
      COMMAND bash -o pipefail -c [["$0" | promtool check metrics]] $<TARGET_FILE:metrics>)
    add_test(NAME example.compare_logs_and_records COMMAND ${PROJECT_SOURCE_DIR}/tests/support/prints
      "busy.*submitted task 1.* retry-1 +starting task 1.*retry,[0-9.]+,1,[0-9.]+,1.* finished task 1"
      $<TARGET_FILE:compare> --way retry --tasks 1 --task-time 500ms --log --series /dev/stdout)
    set_tests_properties(example.metrics_satisfy_promtool example.compare_logs_and_records
      PROPERTIES LABELS quick TIMEOUT 180)
    set_tests_properties(example.compare_logs_and_records PROPERTIES RUN_SERIAL ON)
  endif()
  # Their tasks sleep, and optimising CLI11 or Asio takes longer than compiling all the rest.
  set_source_files_properties(compare.cpp asio_server.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()

if(MILLRACE_BUILD_QUEUES)
  millrace_program(consume SOURCES consume.cpp LIBRARIES millrace::queues)
endif()
