#include <algorithm>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "queues/broker/reconnecting_connection.hpp"
#include "queues/broker/subscription.hpp"
#include "queues/controls.hpp"
#include "queues/not_found.hpp"
#include "queues/openers.hpp"
#include "queues/size_limit.hpp"
#include "queues/stomp/address.hpp"
#include "queues/stomp/connection.hpp"
#include "queues/stomp/controls.hpp"
#include "queues/stomp/dead_cursor.hpp"
#include "queues/stomp/publisher.hpp"
#include "queues/stomp/receiver.hpp"
#include "queues/stomp/statistics.hpp"
#include "queues/stomp/stomp_message.hpp"
#include "queues/stomp/transaction.hpp"

namespace millrace::detail {
namespace stomp {
namespace {

// The broker keeps a transaction in memory until it commits.
constexpr std::size_t messages_in_transaction = 1000;
constexpr std::size_t bytes_in_transaction = std::size_t{8} << 20U;

/// Removes from `batch` as much as one transaction should have, and returns that.
std::span<const message> take_portion(std::span<const message>& batch) {
  std::size_t count = 0;
  for (std::size_t bytes = 0;
       count < std::min(batch.size(), messages_in_transaction) && bytes < bytes_in_transaction;) {
    bytes += batch[count++].body.size();
  }
  return std::exchange(batch, batch.subspan(count)).first(count);
}

class activemq_queue final : public queue {
 public:
  explicit activemq_queue(endpoint target)
      : client_{.target = std::move(target),
                .open_receiver = std::bind_front(open_receiver, std::cref(client_.target)),
                .open_publisher = std::bind_front(open_publisher, std::cref(client_.target))} {
    link_.use([&](connection& link) {
      if (!target_.options.create && !may_exist(link)) {
        throw queue_not_found("there is no queue '" + target_.queue + "' on " + target_.name());
      }
    });
  }

  void push_all(std::span<const message> batch) override { push_controlled(batch); }

  std::size_t push_controlled(std::span<const message> batch) override {
    require_controls(batch, activemq_controls, target_.traits.product);
    require_within_limit(batch, target_.options.max_message_size);
    std::ranges::for_each(batch, require_sendable);
    priority_check_.require(batch, priorities,
                            "it has those from " + std::to_string(priorities.lowest) + " to " +
                                std::to_string(priorities.highest));
    const std::scoped_lock lock(push_mutex_);
    for (auto rest = batch; !rest.empty();) {
      link_.use_or_repeat([&, portion = take_portion(rest)](connection& link) {
        transaction push(link);
        for (const message& each : portion) {
          push.send(first_send(each, target_));
        }
        push.commit();
      });
    }
    return batch.size();
  }

  queue_counts counts() override {
    queue_counts found;
    link_.use_or_repeat([&](connection& link) {
      found = has_statistics() ? reported_counts(link) : seen_counts(link);
    });
    return found;
  }

  void list_dead(const std::function<void(const dead_letter&)>& visit) override {
    list_dead_letters(dead_cursor(), visit);
  }

  std::uint64_t retry_dead() override { return retry_dead_letters(dead_cursor(), client_); }

  std::uint64_t purge_dead() override {
    std::uint64_t purged = 0;
    pass_over_dead(target_, {.replace = [](const message_ptr&) { return std::nullopt; },
                             .replaced = [&](const message_ptr&) { ++purged; }});
    return purged;
  }

  std::unique_ptr<subscription> subscribe(std::size_t window, std::function<void()> wake) override {
    return subscribe_to_broker(client_, window, std::move(wake));
  }

  queue_admin& admin() override { throw no_admin(target_.traits.product); }

 private:
  dead_letter_cursor dead_cursor() const {
    return std::bind_front(pass_over_dead, std::cref(target_));
  }

  bool has_statistics() {
    if (!statistics_) {
      statistics_ = gives_statistics(target_);
    }
    return *statistics_;
  }

  bool may_exist(connection& link) {
    const auto exists = [&](queue_role role) {
      return depth_of(link, target_.queue_name(role)).has_value();
    };
    return !has_statistics() || exists(queue_role::main) || exists(queue_role::delayed) ||
           exists(queue_role::dead);
  }

  bool has_isolated(connection& link) const {
    return link.finds_message(target_.queue_name(queue_role::isolated), any_due);
  }

  queue_counts reported_counts(connection& link) const {
    const auto depth = [&](queue_role role) {
      return depth_of(link, target_.queue_name(role)).value_or(queue_depth{});
    };
    queue_depth live = depth(queue_role::isolated);
    if (live.total > 0 && !has_isolated(link)) {
      live = {};
    }
    const queue_depth main = depth(queue_role::main);
    live = {live.total + main.total, live.in_flight + main.in_flight};
    return {.ready = live.total - live.in_flight,
            .in_flight = live.in_flight,
            .delayed = depth(queue_role::delayed).total,
            .dead = depth(queue_role::dead).total};
  }

  /// Browsing can show that a queue is empty, and no other count.
  queue_counts seen_counts(connection& link) const {
    const auto count = [&](queue_role role) {
      return link.finds_message(target_.queue_name(role)) ? std::nullopt
                                                          : std::optional<std::uint64_t>(0);
    };
    const auto ready = has_isolated(link) ? std::nullopt : count(queue_role::main);
    return {.ready = ready,
            .in_flight = ready,
            .delayed = count(queue_role::delayed),
            .dead = count(queue_role::dead)};
  }

  const broker_client client_;
  const endpoint& target_ = client_.target;
  priority_check priority_check_{target_};
  std::mutex push_mutex_;  // Keeps the portions of a batch together.
  reconnecting_connection<connection> link_{[this] {
    return std::make_unique<connection>(target_, connection_options{.heartbeats = true});
  }};
  std::optional<bool> statistics_;  // Guarded by the turns at link_. Whether the broker gives any.
};

}  // namespace
}  // namespace stomp

std::unique_ptr<queue> open_stomp_queue(std::string_view address, const queue_options& options) {
  return std::make_unique<stomp::activemq_queue>(stomp::parse_endpoint(address, options));
}

}  // namespace millrace::detail
