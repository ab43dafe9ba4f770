#pragma once

#include <functional>
#include <memory>
#include <stop_token>

#include <millrace/permit.hpp>

namespace millrace::detail {

/// thread_pool::async_reserve.
void async_reserve(std::shared_ptr<pool_core> pool, std::function<void(permit)> on_answer,
                   const std::stop_token& stop, const task_options& options);

}  // namespace millrace::detail
