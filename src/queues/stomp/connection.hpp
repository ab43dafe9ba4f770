#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "queues/broker/endpoint.hpp"
#include "queues/stomp/frame.hpp"
#include "queues/stomp/text.hpp"
#include "queues/stomp/transport.hpp"

namespace millrace::detail::stomp {

/// The longest body that ActiveMQ takes over STOMP, unless it is configured otherwise.
inline constexpr std::size_t longest_stomp_body = std::size_t{100} << 20U;

/// How long a broker may make no progress with a request before it is taken for lost.
inline constexpr std::chrono::seconds request_timeout{30};

struct connection_options {
  /// Only for a connection whose thread is always in one of its calls, or soon will be.
  bool heartbeats = false;
  /// Whether a request has no timeout while heartbeats come, as they do from a full broker.
  bool waits_for_room = false;
  /// A longer body is spilled.
  std::size_t body_in_memory = std::size_t{1} << 20U;
  std::stop_token abandoned{};
};

/// A logged-in STOMP connection to ActiveMQ. Frames go out, and messages come in, during
/// whichever call waits next.
///
/// Any member may throw connection_lost, or queue_error if the broker refuses for good. The
/// connection is then of no more use.
///
/// Thread safety: one thread at a time, except for interrupt.
class connection {
 public:
  connection(const endpoint& target, const connection_options& options);

  void send(const frame& request);

  /// Waits until all that was sent has left this process.
  void flush();

  /// Sends it with a request for a receipt, which `confirm` waits for.
  void send_tracked(frame request);
  void confirm();

  /// Returns once the broker has acted on all that was sent.
  void sync();

  /// Returns the subscription's id. Each of its messages must be acknowledged by itself.
  [[nodiscard]] std::string subscribe(std::string destination, std::size_t prefetch,
                                      header_map extra = {});

  /// The broker takes back what is unacknowledged, and flags it as redelivered.
  void unsubscribe(const std::string& id);

  /// The messages that have arrived for a subscription.
  [[nodiscard]] std::vector<frame> take(const std::string& id);

  /// Those of every subscription, in the order of their arrival.
  [[nodiscard]] std::vector<frame> take_all();

  /// Whether a subscription has a message to take, once it has or `limit` has passed.
  [[nodiscard]] bool await_message(const std::string& id, steady::duration limit);

  [[nodiscard]] bool has_message(const std::string& id) const;
  [[nodiscard]] bool inside_frame() const { return parser_.inside_frame(); }

  /// As take, once there is a message. The broker owes one.
  [[nodiscard]] std::vector<frame> take_some(const std::string& id);

  /// Whether a queue has a message, ready or in flight, that matches the JMS `selector` if there is
  /// one. Every message that the broker dispatched before this call has arrived when it returns.
  [[nodiscard]] bool finds_message(std::string_view queue, std::string_view selector = {});

  /// The ids of the messages, ready or in flight, that match. There must be no more than `most`.
  [[nodiscard]] std::vector<std::string> browse(std::string_view queue, std::string selector,
                                                std::size_t most);

  /// Waits until some subscription has a message to take, for interrupt or for `deadline`.
  void wait(steady::time_point deadline);
  void interrupt() { transport_.interrupt(); }

  /// Returns once the broker has acted on all that was sent. This is the last call.
  void disconnect();

  // As reconnecting_connection requires.
  void keep_alive();
  [[nodiscard]] std::chrono::milliseconds heartbeat_interval() const { return beat_interval_; }
  void hang_up() noexcept;

  [[nodiscard]] text_encoding encoding() const { return encoding_; }

  /// A name that this connection has not used yet.
  [[nodiscard]] std::string next_name() { return std::to_string(++names_); }

 private:
  void log_in(const broker_address& address, bool heartbeats);
  void write(std::string_view bytes);
  void await(const std::function<bool()>& done, interval timeout);
  bool step(steady::time_point deadline);
  std::string_view transfer(steady::time_point deadline);
  void dispatch(frame arrived);
  [[noreturn]] void report(const frame& error) const;

  const std::string broker_;
  const interval timeout_;
  transport transport_;
  frame_parser parser_;
  frame greeting_;
  text_encoding encoding_ = text_encoding::utf8;
  std::set<std::string, std::less<>> subscriptions_;
  std::vector<frame> inbox_;
  std::size_t receipts_due_ = 0;
  std::uint64_t names_ = 0;

  // Each is zero if that direction has no heartbeats.
  std::chrono::milliseconds beat_interval_{0};
  std::chrono::milliseconds silence_limit_{0};
  steady::time_point last_written_;
  steady::time_point last_heard_;
};

}  // namespace millrace::detail::stomp
