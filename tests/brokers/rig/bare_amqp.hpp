#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "brokers/rig/broker.hpp"
#include "queues/amqp/library.hpp"

namespace millrace::test {

/// Somebody else's RabbitMQ client: rabbitmq-c, used as its examples use it. Each call that fails
/// throws std::runtime_error.
///
/// Thread safety: one thread at a time.
class bare_amqp {
 public:
  struct lifetime {
    bool durable;
    bool auto_delete;
  };

  explicit bare_amqp(const broker& server);
  bare_amqp(const broker& server, const std::string& user, const std::string& password);
  bare_amqp(const bare_amqp&) = delete;
  bare_amqp& operator=(const bare_amqp&) = delete;
  ~bare_amqp();

  void declare(const std::string& queue, std::vector<amqp_table_entry_t> arguments = {},
               lifetime lasts = {.durable = true, .auto_delete = false});
  void remove(const std::string& queue);
  /// Also removes the queues that a worker declares beside it.
  void remove_with_side_queues(const std::string& queue);

  /// Returns once the broker has confirmed it.
  void publish(const std::string& queue, const std::string& body,
               const amqp_basic_properties_t& properties = {});

  /// Takes one message and shows it to `inspect`. False if the queue is empty.
  bool take(const std::string& queue, const std::function<void(const amqp_message_t&)>& inspect);

  /// Receives and acknowledges `count` messages, one by one.
  void consume(const std::string& queue, std::size_t count, std::uint16_t window);

 private:
  void check() const;

  detail::amqp::state_pointer state_{amqp_new_connection()};
};

}  // namespace millrace::test
