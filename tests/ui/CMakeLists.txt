millrace_test(ui_parts_tests
  SOURCES background_reader_test.cpp history_test.cpp
  LIBRARIES millrace_ui)

# millrace_ui_test(<script> <kind of queue> <label> [<fixture>]): a Node program that runs the real
# command. scripts/test installs its packages into build/ui.
function(millrace_ui_test script kind label)
  set(name ui_${script}_on_${kind})
  add_test(NAME ${name} COMMAND node ${CMAKE_CURRENT_SOURCE_DIR}/${script}_test.js)
  set(environment
    MILLRACE_BUILD=${PROJECT_BINARY_DIR} MILLRACE_QUEUE_KIND=${kind}
    NODE_PATH=${PROJECT_SOURCE_DIR}/build/ui/node_modules)
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${environment}" LABELS ${label} FIXTURES_REQUIRED "${ARGN}" TIMEOUT 600
    PROCESSORS 2)
endfunction()

# The browser would show a sanitizer nothing that the other scripts don't.
set(scripts api)
set(uses_browser false)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(uses_browser true)
  list(APPEND scripts page)
  millrace_ui_test(safety file quick)
endif()

millrace_ui_test(access file quick)
foreach(script IN LISTS scripts)
  millrace_ui_test(${script} file quick)
  if(MILLRACE_WITH_POSTGRESQL)
    millrace_ui_test(${script} postgres postgres postgres)
  endif()
endforeach()
if(MILLRACE_WITH_POSTGRESQL)
  millrace_ui_test(outage postgres postgres postgres)
endif()
foreach(broker IN ITEMS activemq rabbitmq)
  string(TOUPPER MILLRACE_WITH_${broker} option)
  if(${option} AND MILLRACE_BROKER_TESTS AND uses_browser)
    millrace_ui_test(broker ${broker} brokers brokers)
  endif()
endforeach()
