# Throwaway brokers, for the tests and the benchmarks.
add_library(millrace_broker_rig STATIC broker.cpp own_broker.cpp)
target_compile_features(millrace_broker_rig PUBLIC cxx_std_20)
target_include_directories(millrace_broker_rig PUBLIC
  ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(millrace_broker_rig PUBLIC millrace_test_proxy millrace_test_paths)
millrace_warnings(millrace_broker_rig)

# Its users see each broker that is built in as a definition.
target_compile_definitions(millrace_broker_rig PUBLIC
  $<$<BOOL:${MILLRACE_WITH_ACTIVEMQ}>:MILLRACE_WITH_ACTIVEMQ>
  $<$<BOOL:${MILLRACE_WITH_RABBITMQ}>:MILLRACE_WITH_RABBITMQ>)
if(MILLRACE_WITH_RABBITMQ)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(rabbitmq REQUIRED IMPORTED_TARGET librabbitmq)
  target_sources(millrace_broker_rig PRIVATE bare_amqp.cpp)
  target_link_libraries(millrace_broker_rig PUBLIC PkgConfig::rabbitmq millrace::queues)
endif()
