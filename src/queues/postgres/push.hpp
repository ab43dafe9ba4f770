#pragma once

#include <cstddef>
#include <span>

#include <millrace/queue.hpp>

#include "queues/postgres/connection_pool.hpp"

namespace millrace::detail::postgres {

/// As queue::push_controlled, in one commit.
std::size_t push(connection_pool& pool, std::span<const message> batch,
                 const queue_options& options);

}  // namespace millrace::detail::postgres
