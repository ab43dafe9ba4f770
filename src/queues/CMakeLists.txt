find_package(SQLite3 3.35 REQUIRED)

millrace_library(millrace_queues queues
  ../consumer/consumer.cpp
  ../consumer/dispatcher.cpp
  ../consumer/handler_runner.cpp
  ../consumer/inbox.cpp
  ../consumer/permit_pool.cpp
  ../consumer/pull_loop.cpp
  ../consumer/quarantine.cpp
  ../consumer/throttle.cpp
  controls.cpp
  open_queue.cpp
  stored_headers.cpp
  sqlite/candidates.cpp
  sqlite/claim.cpp
  sqlite/clocks.cpp
  sqlite/connection.cpp
  sqlite/database.cpp
  sqlite/dead_letters.cpp
  sqlite/dead_reasons.cpp
  sqlite/file_admin.cpp
  sqlite/file_guard.cpp
  sqlite/file_path.cpp
  sqlite/file_queue.cpp
  sqlite/file_session.cpp
  sqlite/file_subscription.cpp
  sqlite/first_release.cpp
  sqlite/format.cpp
  sqlite/group_counter.cpp
  sqlite/inspector.cpp
  sqlite/key_lengths.cpp
  sqlite/key_order.cpp
  sqlite/push.cpp
  sqlite/push_times.cpp
  sqlite/schedule.cpp
  sqlite/settings.cpp
  sqlite/states.cpp
  sqlite/supply.cpp
  sqlite/totals.cpp
  sqlite/transitions.cpp
  sqlite/vfs/disk_reserve.cpp
  sqlite/vfs/file_handle.cpp
  sqlite/vfs/log_reader.cpp
  sqlite/vfs/log_stamp.cpp
  sqlite/vfs/main_file.cpp
  sqlite/vfs/suspension_guard.cpp
  sqlite/vfs/vfs.cpp
  sqlite/vfs/wal_index.cpp
  sqlite/worker_liveness.cpp
  sqlite/worker_records.cpp
  sqlite/write_scheduler.cpp)
target_link_libraries(millrace_queues PUBLIC millrace::millrace PRIVATE SQLite::SQLite3)
add_subdirectory(memory)

# A server's directory adds its sources to millrace_queues. open_queue.cpp sees each option that is
# on as a definition.
foreach(option IN ITEMS MILLRACE_WITH_POSTGRESQL MILLRACE_WITH_ACTIVEMQ MILLRACE_WITH_RABBITMQ)
  if(${option})
    target_compile_definitions(millrace_queues PRIVATE ${option})
  endif()
endforeach()
if(MILLRACE_WITH_POSTGRESQL)
  add_subdirectory(postgres)
endif()
if(MILLRACE_WITH_ACTIVEMQ OR MILLRACE_WITH_RABBITMQ)
  add_subdirectory(broker)
endif()
if(MILLRACE_WITH_ACTIVEMQ)
  add_subdirectory(stomp)
endif()
if(MILLRACE_WITH_RABBITMQ)
  add_subdirectory(amqp)
endif()
