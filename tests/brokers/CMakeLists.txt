millrace_test(left_out_tests
  SOURCES left_out_test.cpp ${PROJECT_SOURCE_DIR}/src/queues/open_queue.cpp
  LIBRARIES millrace::queues)

if(NOT MILLRACE_BROKER_TESTS)
  return()
endif()
add_subdirectory(rig)

# CTest starts each shared broker once, and only if a test that needs one is selected.
foreach(broker activemq rabbitmq)
  string(TOUPPER MILLRACE_WITH_${broker} wanted)
  if(${wanted})
    set(script ${CMAKE_CURRENT_SOURCE_DIR}/scripts/broker)
    set(directory ${PROJECT_BINARY_DIR}/brokers/${broker})
    add_test(NAME start_${broker} COMMAND ${script} create ${broker} ${directory})
    add_test(NAME remove_${broker} COMMAND ${script} remove ${directory})
    set_tests_properties(start_${broker} PROPERTIES FIXTURES_SETUP brokers LABELS brokers)
    set_tests_properties(remove_${broker} PROPERTIES FIXTURES_CLEANUP brokers LABELS brokers)
  endif()
endforeach()

# millrace_broker_test(<target> SOURCES <file>... LIBRARIES <library>...): a test program whose
# cases need the brokers.
function(millrace_broker_test target)
  # An ActiveMQ that lives for one test starts in half the CPU time without Java's optimiser.
  millrace_test(${target} ${ARGN} LABEL brokers
    PROPERTIES FIXTURES_REQUIRED brokers ENVIRONMENT JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1)
  target_link_libraries(${target} PRIVATE millrace_broker_rig)
endfunction()

if(MILLRACE_WITH_ACTIVEMQ OR MILLRACE_WITH_RABBITMQ)
  millrace_broker_test(broker_tests
    SOURCES access_test.cpp outage_test.cpp own_broker_test.cpp
    LIBRARIES millrace_queue_rig)
endif()
if(MILLRACE_WITH_RABBITMQ)
  target_sources(broker_tests PRIVATE
    rabbitmq_contract_test.cpp rabbitmq_headers_test.cpp rabbitmq_test.cpp)
  target_link_libraries(broker_tests PRIVATE millrace_queue_contract)
endif()
if(TARGET broker_tests AND MILLRACE_BUILD_CLI)
  target_sources(broker_tests PRIVATE command_test.cpp)
  add_dependencies(broker_tests millrace_cli)
endif()
