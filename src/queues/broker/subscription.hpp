#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include <millrace/queue.hpp>

#include "queues/broker/client.hpp"

namespace millrace::detail {

/// A subscription that runs one session after another on a thread of its own, with backoff between
/// them. The first connection is made by this call, which throws if that fails. `client` must
/// outlive it.
[[nodiscard]] std::unique_ptr<subscription> subscribe_to_broker(const broker_client& client,
                                                                std::size_t window,
                                                                std::function<void()> wake);

}  // namespace millrace::detail
