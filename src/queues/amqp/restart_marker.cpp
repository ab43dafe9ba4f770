#include "queues/amqp/restart_marker.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "queues/amqp/topology.hpp"

namespace millrace::detail::amqp {

// Where there can be no marker every flag is trusted, or a poison message would never be found.
restart_marker::restart_marker(connection& link, const endpoint& target, const queue_depth& backlog,
                               std::stop_token abandoned)
    : target_(target), abandoned_(std::move(abandoned)) {
  const std::string queue = topology(target).uptime();
  std::array arguments{text_field("x-queue-type", "classic"), number_field("x-max-length", 1)};
  if (const auto why = link.try_declare(queue, arguments)) {
    target.options.log("without the queue '" + queue +
                       "', a crash of the broker may cost every message an attempt: " + why->text);
    return;
  }
  missing_ = link.depth(queue).value_or(queue_depth{}).ready == 0;
  if (missing_ && backlog.ready > 0) {
    lowest_trusted_ = std::numeric_limits<int>::max();
  }
}

redelivery restart_marker::explain(const amqp_message& arrived) {
  if (arrived.redelivered != redelivery::none) {
    const bool trusted = arrived.has_delivery_count || arrived.priority >= lowest_trusted_;
    return trusted ? redelivery::holder_lost : redelivery::unexplained;
  }
  lowest_trusted_ = std::min(lowest_trusted_, arrived.priority);
  if (std::exchange(missing_, false)) {
    set();
  }
  return redelivery::none;
}

// On a connection of its own, which the broker may block. If this fails the next crash goes
// uncounted, and the worker after it tries again.
void restart_marker::set() const try {
  connection link(target_, abandoned_);
  link.publish(topology(target_).uptime(), encoded({}), {});
  link.await_confirmations_unless_blocked();
  if (link.unconfirmed() == 0) {
    link.hang_up();
  }
} catch (const queue_error& error) {
  target_.options.log(std::string("can't record that the broker is up: ") + error.what());
}

}  // namespace millrace::detail::amqp
