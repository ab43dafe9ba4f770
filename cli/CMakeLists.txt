if(NOT MILLRACE_BUILD_QUEUES OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "MILLRACE_BUILD_CLI needs MILLRACE_BUILD_QUEUES, and Linux")
endif()

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(prometheus_pull REQUIRED IMPORTED_TARGET prometheus-cpp-pull prometheus-cpp-core)
include(${PROJECT_SOURCE_DIR}/cmake/utfcpp.cmake)

# All but the subcommands, so that tests can reach the parts too.
add_library(millrace_cli_parts STATIC
  command_line/due_time.cpp command_line/operator_syntax.cpp command_line/push_syntax.cpp
  command_line/subcommands.cpp command_line/values.cpp command_line/work_syntax.cpp
  input/line_reader.cpp
  io/console.cpp io/console_writer.cpp io/log.cpp io/signals.cpp
  io/system_calls.cpp io/write_queue.cpp
  jobs/daemon_output.cpp jobs/job_command.cpp jobs/job_output.cpp jobs/launcher.cpp
  jobs/orphan_killer.cpp jobs/process_executor.cpp jobs/process_finder.cpp jobs/reaper.cpp
  jobs/relay.cpp jobs/session.cpp jobs/session_table.cpp jobs/supervisor.cpp
  change_report.cpp json.cpp message_text.cpp password.cpp queue_access.cpp text.cpp
  worker/progress.cpp worker/staged_stop.cpp worker/work_log.cpp)
target_include_directories(millrace_cli_parts PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_include_directories(millrace_cli_parts SYSTEM PRIVATE ${MILLRACE_UTFCPP_INCLUDE_DIR})
target_link_libraries(millrace_cli_parts
  PUBLIC millrace::queues fmt::fmt
  PRIVATE nlohmann_json::nlohmann_json spdlog::spdlog)
millrace_warnings(millrace_cli_parts)
# It runs once, and <regex> is slow to build.
set_source_files_properties(command_line/due_time.cpp PROPERTIES COMPILE_OPTIONS -O0)

millrace_program(millrace_cli
  SOURCES main.cpp command_line/parser.cpp push.cpp work.cpp status.cpp dead.cpp demo.cpp
          limits.cpp messages.cpp worker/metrics.cpp
  LIBRARIES millrace_cli_parts CLI11::CLI11 PkgConfig::prometheus_pull)
set_target_properties(millrace_cli PROPERTIES OUTPUT_NAME millrace)
# Parsing happens once, and optimising CLI11 takes longer than compiling all the rest.
set_source_files_properties(command_line/parser.cpp PROPERTIES
  COMPILE_DEFINITIONS MILLRACE_VERSION="${PROJECT_VERSION}"
  COMPILE_OPTIONS -O0)

# The man page is written by a program, which a cross build can run only through an emulator.
set(MILLRACE_MAN_PAGE "" CACHE FILEPATH "A native build's millrace.1, to use and not make one")
set(man_page ${CMAKE_CURRENT_BINARY_DIR}/millrace.1)
if(MILLRACE_MAN_PAGE)
  configure_file(${MILLRACE_MAN_PAGE} ${man_page} COPYONLY)
elseif(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(WARNING "No man page: set CMAKE_CROSSCOMPILING_EMULATOR or MILLRACE_MAN_PAGE")
  unset(man_page)
else()
  millrace_program(millrace_man_page SOURCES command_line/man_page.cpp LIBRARIES millrace_cli_parts)
  # It runs once, and <regex> is slow to build.
  target_compile_options(millrace_man_page PRIVATE -O0)
  set(template ${CMAKE_CURRENT_SOURCE_DIR}/command_line/millrace.1.in)
  add_custom_command(OUTPUT ${man_page}
    COMMAND millrace_man_page ${template} ${man_page}
    DEPENDS millrace_man_page ${template}
    VERBATIM)
endif()
add_custom_target(millrace_man ALL DEPENDS ${man_page})

if(MILLRACE_INSTALL)
  if(BUILD_SHARED_LIBS)
    set_target_properties(millrace_cli PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
  endif()
  install(TARGETS millrace_cli)
  install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
