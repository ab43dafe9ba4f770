#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "io/descriptor.hpp"
#include "queues/amqp/envelope.hpp"
#include "queues/amqp/library.hpp"
#include "queues/broker/endpoint.hpp"
#include "queues/broker/errors.hpp"

namespace millrace::detail::amqp {

/// A message that the broker has lent to this connection.
struct arrival {
  std::uint64_t tag = 0;
  std::string consumer{};  ///< Empty if it was fetched.
  bool redelivered = false;
  std::uint32_t remaining = 0;  ///< If it was fetched, how many were ready behind it.
  envelope content{};
};

/// The broker's answer to one publish.
struct confirmation {
  std::uint64_t sequence = 0;
  bool stored = false;  ///< If not, the queue is full or has failed.
};

/// The broker's answer to a question about a queue.
struct queue_depth {
  std::uint32_t ready = 0;
  std::uint32_t consumers = 0;
  /// Whether the broker may have given up on the queue and answered in its place, with zeros.
  bool doubtful = false;
};

/// Why the broker would not do what it was asked.
struct refusal {
  int code = 0;
  std::string text{};

  [[nodiscard]] bool mentions(std::string_view words) const {
    return text.find(words) != std::string::npos;
  }
};

/// One AMQP connection, with publisher confirms. What the broker sends unasked is collected
/// whenever a member reads, which is also the only time that heartbeats are exchanged.
///
/// Any member may throw connection_lost or queue_error, after which it is only destroyed. The
/// broker then takes back whatever was not acknowledged.
///
/// Thread safety: one thread at a time.
class connection {
 public:
  /// Once `abandoned` fires, a member that is waiting for the broker throws.
  explicit connection(const endpoint& broker, const std::stop_token& abandoned = {});

  /// Nothing if there is no such queue.
  [[nodiscard]] std::optional<queue_depth> depth(std::string_view queue);
  /// Sends a request on a channel that may be closed without harm.
  [[nodiscard]] std::optional<refusal> ask(amqp_method_number_t method, void* fields);
  /// Throws queue_error if this user may not publish. Returns false if the broker is blocking
  /// publishers, and so does not say. Afterwards the connection is only good for hanging up.
  [[nodiscard]] bool try_publishing();

  /// Each declares a durable queue. The second returns a refusal, where the first throws.
  void declare(std::string_view queue, std::span<amqp_table_entry_t> arguments);
  [[nodiscard]] std::optional<refusal> try_declare(std::string_view queue,
                                                   std::span<amqp_table_entry_t> arguments);
  [[nodiscard]] std::uint32_t purge(std::string_view queue);

  void consume(std::string_view queue, std::string_view consumer, std::uint16_t prefetch);
  /// What the consumer holds stays on loan.
  void cancel(std::string_view consumer);
  [[nodiscard]] std::optional<arrival> fetch(std::string_view queue);
  /// Puts a fetched message back.
  void requeue(std::uint64_t tag);
  /// Acknowledges these loans, in as few frames as it can.
  void acknowledge(std::vector<std::uint64_t> tags);

  /// Returns the sequence number that its confirmation will have. If there is no such queue, a
  /// later read throws.
  std::uint64_t publish(std::string_view queue, std::string_view properties, std::string_view body);
  [[nodiscard]] std::size_t unconfirmed() const { return unconfirmed_.size(); }
  /// Reads until no more than `most` publishes are unconfirmed.
  void await_confirmations(std::size_t most);
  /// Reads until every publish is confirmed, or the broker blocks this connection.
  void await_confirmations_unless_blocked();

  /// Reads what has come, without waiting. Call it when the socket is readable or has_unread(), and
  /// at least once every heartbeat_interval().
  void keep_alive();
  [[nodiscard]] int socket() const { return socket_.get(); }
  [[nodiscard]] bool has_unread() const;
  [[nodiscard]] std::chrono::milliseconds heartbeat_interval() const;

  [[nodiscard]] bool has_arrivals() const { return !arrivals_.empty(); }
  [[nodiscard]] std::vector<arrival> take_arrivals();
  [[nodiscard]] std::vector<confirmation> take_confirmations();

  /// Waits until the broker has acted on all that was sent, and hangs up.
  void close();

  /// Says goodbye, which spares the broker's log a warning. It hardly waits, and never throws.
  void hang_up() noexcept;

 private:
  /// A message whose frames are still coming.
  struct partial {
    arrival so_far{};
    std::uint64_t size = 0;
  };

  [[nodiscard]] std::optional<refusal> ask_to_declare(amqp_queue_declare_t request);
  void check(int status) const;
  [[noreturn]] void refused(const refusal& why) const;
  template <class Loss = connection_lost>
  [[noreturn]] void lose(std::string_view why) const {
    throw Loss(connection_lost::in_use(broker_.name(), why));
  }

  void publish_in_frames(std::string_view queue, const amqp_basic_properties_t& properties,
                         std::string_view body);

  void open_channel(amqp_channel_t channel);
  /// Sends a request and returns its reply, which is valid until the next read.
  amqp_method_t call(amqp_channel_t channel, amqp_method_number_t method, void* fields);
  void read_until(const std::function<bool()>& done);
  /// Handles one frame. False if none came in time.
  bool read_frame(std::chrono::milliseconds timeout);
  void handle_method(amqp_channel_t channel, const amqp_method_t& method);
  void handle_content();
  void confirm(std::uint64_t sequence, bool and_earlier, bool stored);

  const endpoint broker_;
  const state_pointer state_;
  /// A duplicate, because the library closes its own descriptor when it sees fit.
  const descriptor socket_;
  const std::stop_callback<std::function<void()>> on_abandon_;

  std::size_t largest_frame_ = 0;  ///< That the broker accepts.
  std::chrono::steady_clock::duration fastest_reply_ = std::chrono::minutes(1);
  bool blocked_ = false;  ///< The broker is short of memory or disk, and has stopped reading.
  std::optional<amqp_method_t> reply_;
  std::optional<partial> partial_;
  std::optional<arrival> fetched_;
  std::vector<arrival> arrivals_;
  std::set<std::uint64_t> unacknowledged_;

  std::uint64_t last_published_ = 0;
  std::set<std::uint64_t> unconfirmed_;
  std::vector<confirmation> confirmations_;
};

}  // namespace millrace::detail::amqp
