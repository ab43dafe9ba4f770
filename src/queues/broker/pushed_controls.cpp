#include "queues/broker/pushed_controls.hpp"

namespace millrace::detail {

void priority_check::require(std::span<const message> batch, priority_range honoured,
                             const std::string& limit) {
  for (const message& each : batch) {
    if (honoured.nearest(each.priority) == each.priority) {
      continue;
    }
    const std::string problem = std::string(target_.traits.product) +
                                " can't honour the priority " + std::to_string(each.priority) +
                                ": " + limit;
    if (each.id.empty()) {
      throw unsupported_control(problem + "; a queue file or PostgreSQL can honour any");
    }
    if (!logged_.exchange(true, std::memory_order_relaxed)) {
      target_.options.log(problem + "; messages that are passed on from a queue get the nearest");
    }
  }
}

}  // namespace millrace::detail
