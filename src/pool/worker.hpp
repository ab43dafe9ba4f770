#pragma once

namespace millrace::detail {

class pool_core;

/// The life of a worker thread: it runs tasks, searches for more, sleeps, and at last retires.
void worker_main(pool_core& pool);

}  // namespace millrace::detail
