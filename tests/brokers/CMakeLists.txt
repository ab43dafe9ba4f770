millrace_test(left_out_tests
  SOURCES left_out_test.cpp ${PROJECT_SOURCE_DIR}/src/queues/open_queue.cpp
  LIBRARIES millrace::queues)

if(MILLRACE_WITH_ACTIVEMQ OR MILLRACE_WITH_RABBITMQ)
  millrace_test(address_tests SOURCES address_test.cpp LIBRARIES millrace::queues)
  add_subdirectory(fake)
endif()
if(MILLRACE_WITH_RABBITMQ)
  target_sources(address_tests PRIVATE rabbitmq_address_test.cpp)
endif()

if(NOT MILLRACE_BROKER_TESTS)
  return()
endif()
add_subdirectory(rig)

set(MILLRACE_RABBITMQ4_PREFIX "" CACHE PATH "A conda environment with RabbitMQ 4, to test on it too")

# millrace_shared_broker(<name> <kind> <fixture> [<variation>]): CTest starts the broker once, in
# <fixture>/<kind> of the build directory, and only if a test that needs the fixture is selected.
function(millrace_shared_broker name kind fixture)
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/scripts/broker)
  set(directory ${PROJECT_BINARY_DIR}/${fixture}/${kind})
  add_test(NAME start_${name} COMMAND ${script} create ${kind} ${directory})
  add_test(NAME remove_${name} COMMAND ${script} remove ${directory})
  set_tests_properties(start_${name} PROPERTIES
    FIXTURES_SETUP ${fixture} LABELS brokers ENVIRONMENT "${ARGN}")
  set_tests_properties(remove_${name} PROPERTIES FIXTURES_CLEANUP ${fixture} LABELS brokers)
endfunction()

if(MILLRACE_WITH_ACTIVEMQ)
  millrace_shared_broker(activemq activemq brokers)
endif()
if(MILLRACE_WITH_RABBITMQ)
  millrace_shared_broker(rabbitmq rabbitmq brokers)
endif()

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
    SOURCES access_test.cpp controls_test.cpp outage_test.cpp own_broker_test.cpp window_test.cpp
    LIBRARIES millrace_queue_rig)
endif()
if(MILLRACE_WITH_RABBITMQ)
  target_sources(broker_tests PRIVATE
    rabbitmq_contract_test.cpp rabbitmq_dead_letters_test.cpp rabbitmq_delays_test.cpp
    rabbitmq_distress_test.cpp rabbitmq_headers_test.cpp rabbitmq_limits_test.cpp
    rabbitmq_permissions_test.cpp rabbitmq_priority_test.cpp rabbitmq_queue_kinds_test.cpp
    rabbitmq_test.cpp)
  target_link_libraries(broker_tests PRIVATE millrace_queue_contract)
endif()
if(MILLRACE_WITH_RABBITMQ AND MILLRACE_RABBITMQ4_PREFIX)
  millrace_shared_broker(rabbitmq4 rabbitmq rabbitmq4 RABBITMQ_PREFIX=${MILLRACE_RABBITMQ4_PREFIX})
  # Test discovery can't pass on a list, so each variable has a property to itself.
  millrace_add_cases(broker_tests SUITES_WITH rabbitmq PREFIX rabbitmq4/
    PROPERTIES LABELS brokers FIXTURES_REQUIRED rabbitmq4
      ENVIRONMENT MILLRACE_BROKERS=${PROJECT_BINARY_DIR}/rabbitmq4
      ENVIRONMENT_MODIFICATION RABBITMQ_PREFIX=set:${MILLRACE_RABBITMQ4_PREFIX})
endif()
if(TARGET broker_tests AND MILLRACE_BUILD_CLI)
  target_sources(broker_tests PRIVATE command_test.cpp)
  add_dependencies(broker_tests millrace_cli)
endif()
