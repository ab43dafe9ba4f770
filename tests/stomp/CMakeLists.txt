millrace_test(stomp_codec_tests
  SOURCES address_test.cpp frame_test.cpp message_test.cpp stream_laws.cpp stream_laws_test.cpp
    versions_test.cpp
  LIBRARIES millrace::queues)

if(MILLRACE_BROKER_TESTS)
  millrace_broker_test(activemq_tests
    SOURCES activemq_keys_test.cpp activemq_limits_test.cpp activemq_test.cpp jms_test.cpp
    LIBRARIES millrace_queue_contract)
endif()

# Built on request, with clang. It has its own copy of the code under test, to measure coverage.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  find_package(OpenSSL REQUIRED)
  set(fuzzed broker/pushed_controls broker/retry_metadata stomp/controls stomp/frame stomp/packing
    stomp/stomp_message stomp/text)
  list(TRANSFORM fuzzed REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/src/queues/\\1.cpp")
  add_library(fuzzed_codec OBJECT EXCLUDE_FROM_ALL stream_laws.cpp ${fuzzed})
  target_link_libraries(fuzzed_codec PUBLIC millrace::millrace OpenSSL::Crypto)
  target_include_directories(fuzzed_codec PUBLIC
    ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
  target_include_directories(fuzzed_codec SYSTEM PRIVATE ${MILLRACE_UTFCPP_INCLUDE_DIR})
  target_compile_options(fuzzed_codec PUBLIC -O1 -fsanitize=fuzzer)
  millrace_warnings(fuzzed_codec)
  set_target_properties(fuzzed_codec PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # Linted elsewhere.

  millrace_program(stomp_fuzzer SOURCES fuzzer.cpp LIBRARIES fuzzed_codec)
  target_link_options(stomp_fuzzer PRIVATE -fsanitize=fuzzer)
  set_target_properties(stomp_fuzzer PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
