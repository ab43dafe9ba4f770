#pragma once

namespace millrace::detail {

class pool_core;

/// The life of the thread that finds workers for tasks as their time, or a rate, lets them start.
/// It runs no task, so that busy workers never make it late.
void timer_main(pool_core& pool);

}  // namespace millrace::detail
