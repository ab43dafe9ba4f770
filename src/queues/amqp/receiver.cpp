#include "queues/amqp/receiver.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <poll.h>
#include <sys/eventfd.h>

#include "queues/amqp/connection.hpp"
#include "queues/amqp/message.hpp"
#include "queues/amqp/restart_marker.hpp"
#include "queues/amqp/topology.hpp"

namespace millrace::detail::amqp {
namespace {

using namespace std::chrono_literals;

/// How often to look for a message that another worker died of.
constexpr auto poll_interval = 1s;

/// A worker that took messages and then found that it can't copy them would, with every restart,
/// use up a delivery of each. So all that can be refused is tried first, on a connection that the
/// broker may block without harm.
restart_marker prepare(const endpoint& target, const std::stop_token& abandoned) {
  const topology queues(target);
  connection link(target, abandoned);
  const queue_depth backlog = queues.require_main(link);
  queues.ensure_side_queues(link);
  restart_marker marker(link, target, backlog, abandoned);
  if (link.try_publishing()) {
    link.hang_up();
  }
  return marker;
}

class amqp_receiver final : public receiver {
 public:
  amqp_receiver(const endpoint& target, const std::stop_token& abandoned)
      : queues_(target),
        marker_(prepare(target, abandoned)),
        link_(target, abandoned),
        wake_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "can't open a descriptor") {
    empty_isolated();
  }

  std::string subscribe(std::size_t prefetch) override {
    std::string id = "millrace-" + std::to_string(++started_);
    link_.consume(queues_.main(), id, static_cast<std::uint16_t>(prefetch));
    ++consumers_;
    return id;
  }

  void unsubscribe(const std::string& id) override {
    link_.cancel(id);
    --consumers_;
  }

  void acknowledge(std::span<const message_ptr> finished) override {
    std::vector<std::uint64_t> tags;
    tags.reserve(finished.size());
    for (const message_ptr& each : finished) {
      tags.push_back(amqp_message::of(each).tag);
    }
    link_.acknowledge(std::move(tags));
  }

  // Nothing confirms an acknowledgement. A channel holds back a burst of them until a quorum queue
  // has stored the first few, and forgets them if it closes. So this goes the way that they go:
  // through the channel, the queue, the log that all quorum queues share, and the queue again.
  void sync() override {
    for (int pass = 0; pass < 2; ++pass) {
      empty_isolated();
      static_cast<void>(link_.depth(queues_.main()));
    }
  }

  // The broker returns due retries by itself.
  steady::time_point poll_side_queues() override {
    if (const auto now = steady::now(); now >= next_poll_) {
      next_poll_ = now + poll_interval;
      if (link_.depth(queues_.isolated()).value_or(queue_depth{}).ready > 0) {
        empty_isolated();
      }
    }
    return next_poll_;
  }

  void fetch_isolated(const std::string& /*claim*/) override { empty_isolated(); }

  // For a quorum queue that has no leader the broker answers at once, with zeros. But the main
  // queue itself would count our consumers.
  bool looks_empty() override {
    if (!queues_.looks_empty(link_)) {
      return false;
    }
    empty_isolated();
    const queue_depth main = queues_.require_main(link_);
    return main.ready == 0 && !main.doubtful && (main.consumers > 0 || consumers_ == 0);
  }

  std::optional<bool> has_backlog() override {
    const queue_depth main = queues_.require_main(link_);
    return main.doubtful ? std::nullopt : std::optional(main.ready > 0);
  }

  void wait(steady::time_point deadline) override {
    const bool unread = link_.has_unread();
    const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(
        std::min(deadline, next_heartbeat_) - steady::now());
    const bool has_news = unread || link_.has_arrivals() || !fetched_.empty();
    std::array<pollfd, 2> watched{{{link_.socket(), POLLIN, 0}, {wake_.get(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(),
           has_news ? 0 : static_cast<int>(std::max(timeout, 0ms).count()));

    if (watched[0].revents != 0 || unread || steady::now() >= next_heartbeat_) {
      link_.keep_alive();
      next_heartbeat_ = steady::now() + link_.heartbeat_interval();
    }
    if (eventfd_t count = 0; watched[1].revents != 0) {
      ::eventfd_read(wake_.get(), &count);
    }
  }

  void interrupt() override { ::eventfd_write(wake_.get(), 1); }

  std::vector<message_ptr> take() override {
    std::vector<message_ptr> taken = std::exchange(fetched_, {});
    for (arrival& each : link_.take_arrivals()) {
      auto arrived = std::make_shared<amqp_message>(std::move(each), queue_role::main);
      arrived->redelivered = marker_.explain(*arrived);
      taken.push_back(std::move(arrived));
    }
    return taken;
  }

  void close() override { link_.close(); }

 private:
  void empty_isolated() {
    while (auto found = link_.fetch(queues_.isolated())) {
      fetched_.push_back(std::make_shared<amqp_message>(std::move(*found), queue_role::isolated));
    }
  }

  const topology queues_;
  restart_marker marker_;
  connection link_;
  const descriptor wake_;

  std::uint64_t started_ = 0;
  std::size_t consumers_ = 0;
  std::vector<message_ptr> fetched_;
  steady::time_point next_heartbeat_;
  steady::time_point next_poll_ = steady::now() + poll_interval;
};

}  // namespace

std::unique_ptr<receiver> open_receiver(const endpoint& target,
                                        const std::stop_token& abandoned) try {
  return std::make_unique<amqp_receiver>(target, abandoned);
} catch (const std::system_error& error) {
  throw queue_error(error.what());
}

}  // namespace millrace::detail::amqp
