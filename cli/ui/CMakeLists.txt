find_library(MILLRACE_CIVETWEB_LIBRARY civetweb REQUIRED)
find_path(MILLRACE_CIVETWEB_INCLUDE_DIR civetweb.h REQUIRED)

# Each of the page's files becomes a row of a table: its name, and its text as a string literal.
set(rows "")
foreach(name IN ITEMS
    index.html icon.svg style.css
    actions.js api.js chart.js dead.js dom.js format.js frame.js main.js message.js messages.js
    overview.js route.js)
  file(READ page/${name} text)
  string(APPEND rows "{\"${name}\", R\"page(${text})page\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${name})
endforeach()
file(CONFIGURE OUTPUT generated/page_files.inc CONTENT "@rows@" @ONLY)

add_library(millrace_ui STATIC
  access_policy.cpp actions.cpp history.cpp http_server.cpp listen_address.cpp message_views.cpp
  monitor.cpp page_files.cpp queue_link.cpp queue_views.cpp selection.cpp site.cpp)
target_include_directories(millrace_ui PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_include_directories(millrace_ui SYSTEM PRIVATE
  ${MILLRACE_CIVETWEB_INCLUDE_DIR} ${MILLRACE_UTFCPP_INCLUDE_DIR})
target_link_libraries(millrace_ui
  PUBLIC millrace_cli_parts
  PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto ${MILLRACE_CIVETWEB_LIBRARY})
millrace_warnings(millrace_ui)
