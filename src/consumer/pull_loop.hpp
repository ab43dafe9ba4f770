#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include <millrace/consumer.hpp>

#include "consumer/byte_ledger.hpp"
#include "consumer/dispatcher.hpp"
#include "consumer/fetch_limit.hpp"
#include "consumer/handler_runner.hpp"
#include "consumer/held_message.hpp"
#include "consumer/inbox.hpp"
#include "consumer/permit_pool.hpp"
#include "consumer/retry_policy.hpp"
#include "consumer/supply_meter.hpp"
#include "consumer/throttle.hpp"
#include "consumer/window_limit.hpp"

namespace millrace::detail::consuming {

/// One run of a consumer: its lifecycle, and the wiring of its parts. Each round collects finished
/// messages, reserves places, makes one exchange with the queue and dispatches what came.
///
/// Invariant: it holds no more messages than the pool has places, and fetches only while they weigh
/// less than its byte budget. Its run does not end while a handler is running.
///
/// Thread safety: one thread.
class pull_loop {
 public:
  using stats_sink = std::function<void(const consumer_stats&)>;

  /// `publish` is given the counts whenever they change. It leaves `running` to the inbox.
  pull_loop(thread_pool& pool, queue& source, const std::shared_ptr<inbox>& messages,
            const handler_runner& runner, const consumer_options& options, stats_sink publish);

  /// Returns once the inbox is stopped and nothing is held. Failures are left with the inbox.
  void run();

 private:
  /// The loop only moves forward through these, and may end in either of the last two.
  enum class state {
    consuming,
    draining,     ///< It takes nothing more. Running handlers have until grace_ends_.
    interrupted,  ///< The grace is over, and the handlers' stop tokens have fired.
  };

  void wait_for_events();
  void begin_draining(clock::time_point stopped_at);
  void follow_pool();
  [[nodiscard]] std::size_t wanted_window();
  void update_window();
  void settle_and_fetch();
  void dispatch(message_list batch);
  void discard_unless_reported(message_list& finished);
  [[nodiscard]] std::size_t room() const;
  [[nodiscard]] std::size_t free_bytes() const;
  [[nodiscard]] message_list hold(std::vector<delivery> batch);
  void plan_next_round(std::size_t wanted, std::size_t reserved, std::size_t fetched);
  [[nodiscard]] bool may_have_more(std::size_t reserved, std::size_t fetched) const;
  void notify_and_discard(message_list failures);
  void stop_if_done();

  /// Runs `step`. What it throws stops the consumer, which then winds down as after any stop.
  template <class Step>
  void guarded(Step step);

  thread_pool& pool_;
  inbox& inbox_;
  const handler_runner& runner_;
  const consumer_options& options_;
  const stats_sink publish_;

  const retry_policy retry_policy_;
  permit_pool permits_;
  dispatcher dispatcher_;
  byte_ledger bytes_;
  fetch_limit fetch_limit_;
  throttle throttle_;
  supply_meter supply_;
  window_limit window_limit_;
  consumer_stats stats_;
  std::size_t window_;  // As the subscription was last told.
  const std::unique_ptr<subscription> subscription_;

  state state_ = state::consuming;
  bool skip_wait_ = true;  // The next round has something to do without an event.
  clock::time_point gather_until_;
  clock::time_point next_look_at_pool_;
  std::size_t pool_bytes_ = 0;  // At the last look.
  clock::time_point grace_ends_;
};

}  // namespace millrace::detail::consuming
