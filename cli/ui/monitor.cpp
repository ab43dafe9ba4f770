#include "ui/monitor.hpp"

#include <functional>
#include <memory>

namespace millrace::cli::ui {
namespace {

using namespace std::chrono_literals;

// The shares of one thread's time that readings may take. Together they are what a page can cost.
constexpr double share_for_counts = 0.015;
constexpr double share_for_groups = 0.0075;

/// For figures that only one view shows. The charts' figures are read for as long as they'd show.
constexpr clock::duration brief_linger = 10s;

/// Each reader has a link of its own, so that a slow one holds up no other.
auto with_own_link(const queue_location& location, auto read) {
  return [link = std::make_shared<queue_link>(location), read] { return read(*link); };
}

message_groups read_keys(queue_link& link) {
  return link.use(
      [](queue& source) { return statistics_of(source).longest_keys(monitor::most_keys); });
}

message_groups read_reasons(queue_link& link) {
  return link.use(
      [](queue& source) { return statistics_of(source).commonest_reasons(monitor::most_reasons); });
}

}  // namespace

// A broker is asked less often: a count takes it several calls, and RabbitMQ logs one of them.
monitor::monitor(const queue_location& location, bool is_broker)
    : counts_(with_own_link(location, std::bind_front(&monitor::read_counts, this)),
              pace(is_broker ? 5s : 1s, share_for_counts), history::span) {
  if (!is_broker) {
    activity_.emplace(with_own_link(location, std::bind_front(&monitor::read_activity, this)),
                      pace(1s, 1), history::span);
    keys_.emplace(with_own_link(location, read_keys), pace(2s, share_for_groups), brief_linger);
    reasons_.emplace(with_own_link(location, read_reasons), pace(2s, share_for_groups),
                     brief_linger);
  }
}

queue_counts monitor::read_counts(queue_link& link) try {
  const queue_counts now = link.use(std::mem_fn(&queue::counts));
  record(&queue_history::depth,
         now.ready ? std::optional<double>(*now.ready + now.in_flight.value_or(0)) : std::nullopt);
  return now;
} catch (const queue_error&) {
  record(&queue_history::depth, std::nullopt);
  throw;
}

detail::queue_activity monitor::read_activity(queue_link& link) try {
  detail::queue_activity now =
      link.use([](queue& source) { return statistics_of(source).activity(); });
  record(&queue_history::done, static_cast<double>(now.totals.done));
  record(&queue_history::failed, static_cast<double>(now.totals.failed));
  return now;
} catch (const queue_error&) {
  record(&queue_history::done, std::nullopt);
  record(&queue_history::failed, std::nullopt);
  throw;
}

void monitor::record(history queue_history::* figure, std::optional<double> value) {
  const std::scoped_lock lock(mutex_);
  (history_.*figure).add(clock::now(), value);
}

queue_history monitor::recent() const {
  const std::scoped_lock lock(mutex_);
  return history_;
}

void monitor::settings_changed() {
  if (activity_) {
    activity_->invalidate();
  }
}

void monitor::messages_changed() {
  settings_changed();
  counts_.invalidate();
  if (keys_ && reasons_) {
    keys_->invalidate();
    reasons_->invalidate();
  }
}

}  // namespace millrace::cli::ui
