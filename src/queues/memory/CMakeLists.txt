target_sources(millrace_queues PRIVATE
  memory_admin.cpp memory_queue.cpp memory_subscription.cpp message_table.cpp)
