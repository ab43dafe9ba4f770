#include <algorithm>
#include <chrono>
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
#include "queues/amqp/topology.hpp"
#include "queues/broker/reconnecting_connection.hpp"
#include "queues/broker/subscription.hpp"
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
      } else if (queues_.ensure_main(link, parameter("type"))) {
        hazards_.emplace();
      }
    });
  }

  void push_all(std::span<const message> batch) override {
    require_within_limit(batch, target_.options.max_message_size);
    const std::string id_prefix = unique_id() + "-";
    std::vector<std::string> properties;
    properties.reserve(batch.size());
    for (const message& each : batch) {
      properties.push_back(
          new_properties(each.headers, id_prefix + std::to_string(properties.size())));
    }
    link_.use([&](connection& link) {
      if (is_unexpectedly_transient(hazards(link))) {
        throw queue_error(not_durable() +
                          "; to push to it anyway, add durable=false to the address");
      }
      for (std::size_t i = 0; i < batch.size(); ++i) {
        if (has_stored_) {
          link.publish(target_.queue, properties[i], batch[i].body);
          require_stored(link, pipeline_length);
        } else {
          store_first(link, properties[i], batch[i].body);
        }
      }
      require_stored(link, 0);
    });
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

 private:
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
  void store_first(connection& link, std::string_view properties, std::string_view body) {
    const auto deadline = steady::now() + 5s;
    const auto offer = [&] {
      link.publish(target_.queue, properties, body);
      return await_storage(link, 0);
    };
    while (!offer()) {
      if (steady::now() >= deadline) {
        throw target_.not_stored(queue_role::main);
      }
      std::this_thread::sleep_for(100ms);
    }
    has_stored_ = true;
  }

  const broker_client client_;
  const endpoint& target_ = client_.target;
  const topology queues_{target_};
  reconnecting_connection<connection> link_{
      [this] { return std::make_unique<connection>(target_); }};

  // Guarded by the turns at link_.
  std::optional<queue_hazards> hazards_;
  bool has_stored_ = false;
};

}  // namespace
}  // namespace amqp

std::unique_ptr<queue> open_amqp_queue(std::string_view address, const queue_options& options) {
  return std::make_unique<amqp::rabbitmq_queue>(amqp::parse_endpoint(address, options));
}

}  // namespace millrace::detail
