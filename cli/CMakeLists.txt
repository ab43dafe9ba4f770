if(NOT MILLRACE_BUILD_QUEUES OR NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "MILLRACE_BUILD_CLI needs MILLRACE_BUILD_QUEUES, and Linux")
endif()

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(spdlog REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(prometheus_pull REQUIRED IMPORTED_TARGET prometheus-cpp-pull prometheus-cpp-core)
include(${PROJECT_SOURCE_DIR}/cmake/utfcpp.cmake)
# Neither of these comes with a file for CMake or pkg-config.
find_library(MILLRACE_CSV_LIBRARY csv REQUIRED)
find_path(MILLRACE_CSV_INCLUDE_DIR csv.h REQUIRED)
find_library(MILLRACE_UNISTRING_LIBRARY unistring REQUIRED)
find_path(MILLRACE_UNISTRING_INCLUDE_DIR unicase.h REQUIRED)

# All but the subcommands, so that tests can reach the parts too.
add_library(millrace_cli_parts STATIC
  command_line/completion.cpp command_line/due_time.cpp command_line/input_syntax.cpp
  command_line/job_syntax.cpp command_line/operator_syntax.cpp command_line/run_syntax.cpp
  command_line/subcommands.cpp command_line/values.cpp command_line/work_syntax.cpp
  handlers/handler_channel.cpp handlers/handler_pool.cpp handlers/handler_process.cpp
  handlers/persistent_executor.cpp handlers/protocol.cpp
  input/csv_columns.cpp input/csv_header.cpp input/csv_layout.cpp input/csv_reader.cpp input/decoder.cpp
  input/input_file.cpp input/line_reader.cpp input/message_reader.cpp input/record.cpp
  input/row_parser.cpp
  io/console.cpp io/console_writer.cpp io/log.cpp io/signals.cpp io/system_calls.cpp io/waiting.cpp
  io/whole_output.cpp io/write_queue.cpp
  jobs/argument_template.cpp jobs/cpu_time.cpp jobs/daemon_output.cpp jobs/job_command.cpp
  jobs/job_output.cpp jobs/job_report.cpp jobs/launcher.cpp jobs/orphan_killer.cpp
  jobs/process_executor.cpp jobs/process_finder.cpp jobs/reaper.cpp jobs/relay.cpp jobs/session.cpp
  jobs/session_table.cpp jobs/start_policy.cpp jobs/supervisor.cpp jobs/template_hints.cpp
  run/backlog.cpp run/failure_list.cpp run/feeder.cpp run/input_counter.cpp run/input_queue.cpp
  run/job_history.cpp run/job_identity.cpp run/ordered_output.cpp run/output_store.cpp
  run/state_file.cpp
  worker/job_handler.cpp worker/job_log.cpp worker/prefetch_tuner.cpp worker/progress.cpp
  worker/staged_stop.cpp worker/work_log.cpp
  change_report.cpp json.cpp json_values.cpp message_text.cpp password.cpp queue_access.cpp
  secret_finder.cpp text.cpp)
target_include_directories(millrace_cli_parts PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_include_directories(millrace_cli_parts SYSTEM PRIVATE
  ${MILLRACE_CSV_INCLUDE_DIR} ${MILLRACE_UNISTRING_INCLUDE_DIR} ${MILLRACE_UTFCPP_INCLUDE_DIR})
target_link_libraries(millrace_cli_parts
  PUBLIC millrace::queues fmt::fmt
  PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto spdlog::spdlog
          ${MILLRACE_CSV_LIBRARY} ${MILLRACE_UNISTRING_LIBRARY})
millrace_warnings(millrace_cli_parts)
# These run once, and <regex> and the tables of options are slow to optimise.
set_source_files_properties(
  command_line/completion.cpp command_line/due_time.cpp command_line/input_syntax.cpp
  command_line/job_syntax.cpp command_line/run_syntax.cpp command_line/work_syntax.cpp
  PROPERTIES COMPILE_OPTIONS -O0)

add_subdirectory(ui)

millrace_program(millrace_cli
  SOURCES main.cpp command_line/parser.cpp run.cpp push.cpp work.cpp status.cpp dead.cpp demo.cpp
          limits.cpp messages.cpp schema.cpp ui.cpp worker/metrics.cpp worker/worker.cpp
  LIBRARIES millrace_cli_parts millrace_ui CLI11::CLI11 PkgConfig::prometheus_pull)
set_target_properties(millrace_cli PROPERTIES OUTPUT_NAME millrace)
if(MILLRACE_WITH_POSTGRESQL)
  set_source_files_properties(schema.cpp PROPERTIES COMPILE_DEFINITIONS MILLRACE_WITH_POSTGRESQL)
endif()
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

# So are the scripts for completion. Each is installed under the name that its shell looks for.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  set(shells bash zsh fish)
  set(scripts bash-completion/completions/millrace zsh/site-functions/_millrace
    fish/vendor_completions.d/millrace.fish)
  foreach(shell script IN ZIP_LISTS shells scripts)
    set(made ${CMAKE_CURRENT_BINARY_DIR}/share/${script})
    cmake_path(GET made PARENT_PATH folder)
    file(MAKE_DIRECTORY ${folder})
    add_custom_command(TARGET millrace_cli POST_BUILD
      COMMAND millrace_cli completion ${shell} > ${made} BYPRODUCTS ${made} VERBATIM)
  endforeach()
  if(MILLRACE_INSTALL)
    install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/share/ TYPE DATA)
  endif()
endif()

if(MILLRACE_INSTALL)
  if(BUILD_SHARED_LIBS)
    set_target_properties(millrace_cli PROPERTIES INSTALL_RPATH $ORIGIN/../${CMAKE_INSTALL_LIBDIR})
  endif()
  install(TARGETS millrace_cli)
  install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
