#pragma once

#include <string>
#include <string_view>

#include <millrace/queue.hpp>

#include "queues/broker/address.hpp"

namespace millrace::detail {

/// A user's queue, and the queues that we keep beside it.
enum class queue_role {
  main,
  delayed,   ///< Messages that wait for a retry, or for their time.
  isolated,  ///< A suspect, while it runs alone.
  dead,
};

/// What the shared code has to know of a kind of broker.
struct broker_traits {
  std::string_view product{};
  /// The broker's name for its limit on a message's size.
  std::string_view size_setting{};
  /// What else, on this broker, makes a message look like poison. It is added to the reason.
  std::string_view poison_hint{};
  /// Whether what a subscription holds can still be acknowledged after it has ended.
  bool loans_outlive_subscription = false;
  /// Whether it may hang up on a message that is too large before its reason has been read.
  bool hangs_up_on_size = false;
};

/// A queue on a broker, and all that it takes to connect to it.
struct endpoint {
  broker_traits traits{};
  broker_address address{};
  queue_options options{};
  std::string queue{};

  /// For logs and errors.
  [[nodiscard]] std::string name() const {
    return std::string(traits.product) + " at " + address.printable;
  }

  [[nodiscard]] std::string queue_name(queue_role role) const {
    switch (role) {
      case queue_role::delayed:
        return queue + ".delayed";
      case queue_role::isolated:
        return queue + ".isolated";
      case queue_role::dead:
        return queue + ".dead";
      case queue_role::main:
        break;
    }
    return queue;
  }

  [[nodiscard]] queue_error not_stored(queue_role role) const {
    return queue_error(name() + " would not store a message: the queue '" + queue_name(role) +
                       "' is full, or has failed");
  }
};

}  // namespace millrace::detail
