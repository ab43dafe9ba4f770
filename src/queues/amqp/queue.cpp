#include <algorithm>
#include <chrono>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include <millrace/queue.hpp>

#include "queues/amqp/address.hpp"
#include "queues/amqp/connection.hpp"
#include "queues/amqp/dead_cursor.hpp"
#include "queues/amqp/inspection.hpp"
#include "queues/amqp/publisher.hpp"
#include "queues/amqp/receiver.hpp"
#include "queues/amqp/routes.hpp"
#include "queues/amqp/topology.hpp"
#include "queues/broker/pushed_controls.hpp"
#include "queues/broker/reconnecting_connection.hpp"
#include "queues/broker/subscription.hpp"
#include "queues/controls.hpp"
#include "queues/openers.hpp"
#include "queues/size_limit.hpp"

namespace millrace::detail {
namespace amqp {
namespace {

using namespace std::chrono_literals;

/// How far publishing may run ahead of its confirmations.
constexpr std::size_t pipeline_length = 1024;

class rabbitmq_queue final : public queue {
 public:
  explicit rabbitmq_queue(endpoint target)
      : client_{.target = std::move(target),
                .open_receiver = std::bind_front(open_receiver, std::cref(client_.target)),
                .open_publisher = std::bind_front(open_publisher, std::cref(client_.target))} {
    link_.use([&](connection& link) {
      if (!target_.options.create) {
        queues_.require_main(link);
      } else if (queues_.ensure_main(link, parameter("type"), stated_max_priority(target_))) {
        hazards_.emplace();
        max_priority_.emplace(stated_max_priority(target_));
      }
    });
  }

  void push_all(std::span<const message> batch) override { push_controlled(batch); }

  std::size_t push_controlled(std::span<const message> batch) override {
    require_controls(batch, rabbitmq_controls, target_.traits.product);
    require_within_limit(batch, target_.options.max_message_size);
    const std::vector<outgoing> prepared = prepare(batch, require_priorities(batch));
    link_.use([&](connection& link) {
      if (is_unexpectedly_transient(hazards(link))) {
        throw queue_error(not_durable() +
                          "; to push to it anyway, add durable=false to the address");
      }
      // After a failure, any of them may be gone.
      std::set<std::string> proven = std::exchange(proven_queues_, {});
      routes known = std::exchange(routes_, {});
      if (std::ranges::any_of(prepared, [&](const outgoing& each) {
            return each.to.aside && !proven.contains(each.to.queue);
          })) {
        queues_.ensure_side_queues(link);
      }
      for (const outgoing& each : prepared) {
        const std::string& into = known.queue_for(each.to, queues_, link);
        if (proven.insert(each.to.queue).second) {
          require_stored(link, 0);
          store_first(link, into, each);
        } else {
          link.publish(into, each.properties, each.body);
          require_stored(link, pipeline_length);
        }
      }
      require_stored(link, 0);
      proven_queues_ = std::move(proven);
      routes_ = std::move(known);
    });
    return batch.size();
  }

  // AMQP has no way to ask how many messages are unacknowledged.
  queue_counts counts() override {
    queue_counts found;
    link_.use([&](connection& link) {
      found.delayed = queues_.count_delayed(link);
      found.ready = queues_.count_ready(link);
      found.dead = queues_.count_dead(link);
    });
    return found;
  }

  void list_dead(const std::function<void(const dead_letter&)>& visit) override {
    list_dead_letters(dead_cursor(), visit);
  }

  std::uint64_t retry_dead() override { return retry_dead_letters(dead_cursor(), client_); }

  std::uint64_t purge_dead() override {
    std::uint64_t purged = 0;
    link_.use([&](connection& link) {
      purged = link.depth(queues_.dead()) ? link.purge(queues_.dead()) : 0;
    });
    return purged;
  }

  std::unique_ptr<subscription> subscribe(std::size_t window, std::function<void()> wake) override {
    queue_hazards found;
    link_.use_or_repeat([&](connection& link) { found = hazards(link); });
    if (found.auto_delete) {
      throw queue_error("the queue '" + target_.queue +
                        "' is auto-delete, so a worker that stops " +
                        "or is resized would delete it with all its messages");
    }
    if (is_unexpectedly_transient(found)) {
      target_.options.log(not_durable());
    }
    return subscribe_to_broker(client_, window, std::move(wake));
  }

  queue_admin& admin() override { throw no_admin(target_.traits.product); }

 private:
  struct outgoing {
    destination to;
    std::string properties;
    std::string_view body;
  };

  std::vector<outgoing> prepare(std::span<const message> batch, priority_range honoured) const {
    const std::string id_prefix = unique_id() + "-";
    std::vector<outgoing> prepared;
    prepared.reserve(batch.size());
    for (const message& each : batch) {
      const interval delay = time_until_due(each);
      if (delay.length() > topology::longest_delay()) {
        throw unsupported_control(
            "RabbitMQ can't honour a delay of more than 49 days; a queue file, PostgreSQL or "
            "ActiveMQ can");
      }
      const destination to =
          queues_.way_to(delay == interval{} ? queue_role::main : queue_role::delayed, delay);
      const auto priority = static_cast<std::uint8_t>(honoured.nearest(each.priority));
      const std::string id = id_prefix + std::to_string(prepared.size());
      prepared.push_back({to, new_properties(each.headers, id, priority, to), each.body});
    }
    return prepared;
  }

  /// Returns those that the queue has. The broker is asked only if some message has one.
  priority_range require_priorities(std::span<const message> batch) {
    if (std::ranges::all_of(batch, [](const message& each) { return each.priority == 0; })) {
      return {};
    }
    std::optional<int> found;
    link_.use([&](connection& link) {
      if (!max_priority_) {
        queues_.require_main(link);
        max_priority_ = max_priority_of(link, target_.queue, hazards(link));
      }
      found = *max_priority_;
    });
    const priority_range honoured{.highest = found.value_or(stated_max_priority(target_))};
    std::string limit = "the queue '" + target_.queue + "' ";
    if (honoured.highest > 0) {
      limit += "has those from 0 to " + std::to_string(honoured.highest);
    } else if (found) {
      limit +=
          "is not a classic one with x-max-priority, as max-priority=N in the address makes a new "
          "one";
    } else {
      limit +=
          "may have no x-max-priority, and the broker does not say: if it has, add max-priority=N "
          "to the address";
    }
    priority_check_.require(batch, honoured, limit);
    return honoured;
  }

  const std::string& parameter(const std::string& name) const {
    return target_.address.parameters.at(name);
  }

  dead_letter_cursor dead_cursor() const {
    return std::bind_front(pass_over_dead, std::cref(client_));
  }

  /// Throws queue_error for a stream.
  queue_hazards hazards(connection& link) {
    if (!hazards_) {
      queues_.require_main(link);
      hazards_ = inspect(link, target_.queue, parameter("type"));
    }
    if (hazards_->stream) {
      throw queue_error("'" + target_.queue + "' is a stream; use a classic or a quorum queue");
    }
    return *hazards_;
  }

  bool is_unexpectedly_transient(const queue_hazards& found) const {
    return found.transient && parameter("durable") != "false";
  }

  std::string not_durable() const {
    return "the queue '" + target_.queue +
           "' is not durable, so a restart of the broker deletes it with all its messages";
  }

  /// Waits until few enough publishes are unconfirmed. False if one was refused.
  static bool await_storage(connection& link, std::size_t most_unconfirmed) {
    link.await_confirmations(most_unconfirmed);
    return std::ranges::all_of(link.take_confirmations(), &confirmation::stored);
  }

  void require_stored(connection& link, std::size_t most_unconfirmed) const {
    if (!await_storage(link, most_unconfirmed)) {
      throw target_.not_stored(queue_role::main);
    }
  }

  /// A quorum queue that another client is declaring exists a moment before it takes messages.
  void store_first(connection& link, const std::string& into, const outgoing& first) const {
    const auto deadline = steady::now() + 5s;
    const auto offer = [&] {
      link.publish(into, first.properties, first.body);
      return await_storage(link, 0);
    };
    while (!offer()) {
      if (steady::now() >= deadline) {
        throw target_.not_stored(queue_role::main);
      }
      std::this_thread::sleep_for(100ms);
    }
  }

  const broker_client client_;
  const endpoint& target_ = client_.target;
  const topology queues_{target_};
  priority_check priority_check_{target_};
  reconnecting_connection<connection> link_{
      [this] { return std::make_unique<connection>(target_); }};

  // Guarded by the turns at link_.
  std::optional<queue_hazards> hazards_;
  std::optional<std::optional<int>> max_priority_;  // Once asked for, what max_priority_of said.
  std::set<std::string> proven_queues_;             // Those that have stored a message.
  routes routes_;
};

}  // namespace
}  // namespace amqp

std::unique_ptr<queue> open_amqp_queue(std::string_view address, const queue_options& options) {
  return std::make_unique<amqp::rabbitmq_queue>(amqp::parse_endpoint(address, options));
}

}  // namespace millrace::detail
