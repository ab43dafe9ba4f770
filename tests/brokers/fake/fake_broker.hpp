#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <millrace/queue.hpp>

#include "queues/broker/client.hpp"
#include "queues/broker/dead_letters.hpp"

namespace millrace::test {

using detail::queue_role;

/// How a fake broker treats those who publish.
struct publishing_faults {
  bool blocked = false;  ///< It does not answer.
  bool denied = false;
  std::size_t main_capacity = SIZE_MAX;
  std::size_t dead_capacity = SIZE_MAX;
  /// Of a body together with the values of its headers.
  std::size_t size_limit = SIZE_MAX;
  bool hangs_up_on_size = false;  ///< Without saying why.
  unsigned hang_ups = 0;          ///< On this many more batches, whatever they hold.
};

/// A broker in memory, under the real session, window and republisher.
///
/// It lends a message the moment that a subscription has room, which is the worst that a real one
/// can do to a window that is shrinking.
///
/// Thread safety: any thread may call any member.
class fake_broker final : public queue {
 public:
  fake_broker(detail::broker_traits traits, queue_options options,
              detail::broker_timeouts timeouts);

  void push_all(std::span<const message> batch) override;
  /// Of the controls it keeps the key, and does nothing about it.
  std::size_t push_controlled(std::span<const message> batch) override;
  queue_counts counts() override;
  void list_dead(const std::function<void(const dead_letter&)>& visit) override;
  std::uint64_t retry_dead() override;
  std::uint64_t purge_dead() override;
  std::unique_ptr<subscription> subscribe(std::size_t window, std::function<void()> wake) override;

  /// Lends the oldest receiver this message from the delayed queue, for it to move to the main one.
  void lend_as_due(const message& due);

  void set_faults(publishing_faults faults);

  /// Ends every receiver's connection, and takes back what it held.
  void cut_receivers();
  /// The same, and gives a delivery timeout as the reason.
  void time_out_receivers();
  /// Flags the whole main queue as redelivered, as a classic queue does after a crash.
  void flag_backlog();

  /// How many messages it has taken back unacknowledged.
  [[nodiscard]] std::size_t taken_back() const;
  /// How many it has lent from the main queue.
  [[nodiscard]] std::size_t deliveries() const;
  /// The most of those that were on loan at once, since the last call.
  [[nodiscard]] std::size_t take_peak();

 private:
  class receiver;
  class publisher;

  struct stored_message final : detail::received_message {
    [[nodiscard]] std::string body() const override { return text; }

    std::string text;
    detail::steady::time_point due;
  };

  struct connection {
    std::map<std::string, std::size_t> prefetch;  ///< By subscription.
    std::list<detail::message_ptr> loans;
    std::vector<detail::message_ptr> unread;
    bool paused = false;
    bool interrupted = false;
    std::function<void()> throw_loss;  ///< Set once it is lost.
  };

  void pass_over_dead(const detail::dead_letter_pass& pass);
  void lose_receivers(const std::function<void()>& throw_loss);

  // These require mutex_.
  void store(const detail::message_copy& copy);
  void dispatch();
  void lend(connection& borrower, queue_role source, const std::string& subscription);
  void take_back(connection& borrower, const std::optional<std::string>& subscription = {});
  [[nodiscard]] std::size_t on_loan() const;

  const detail::broker_client client_;

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  // Guarded by mutex_.
  std::map<queue_role, std::deque<stored_message>> queues_;
  std::list<connection> connections_;
  publishing_faults faults_;
  std::size_t last_name_ = 0;
  std::size_t taken_back_ = 0;
  std::size_t deliveries_ = 0;
  std::size_t peak_ = 0;
};

}  // namespace millrace::test
