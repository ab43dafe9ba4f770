// The verdicts on a pool that a consumer feeds.

#include "adaptive/supply_verdict.hpp"

#include <algorithm>
#include <string>

#include "adaptive/wording.hpp"

namespace millrace::adaptive {
namespace {

constexpr double most_of_the_time = 0.6;

}  // namespace

std::optional<diagnosis> ask_queue_controls(const period& load) {
  const auto mostly = [&](shortage why) { return load.share_of(why) >= most_of_the_time; };
  const auto share = [&](shortage why) { return percent(load.share_of(why)) + " of the time"; };
  if (mostly(shortage::key)) {
    return diagnosis{bottleneck::key, 0,
                     "The keys are the limit, and more threads won't help: for " +
                         share(shortage::key) +
                         ", every message in the queue waited for another of its key. Spread the "
                         "work over more keys."};
  }
  if (mostly(shortage::concurrency)) {
    return diagnosis{bottleneck::queue, 0,
                     "The queue's limit on concurrency is the limit, and more threads won't help: "
                     "it kept messages back for " +
                         share(shortage::concurrency) + "."};
  }
  // Threads that are kept busy have all the work they can do, whatever else is held back.
  if (load.utilisation() >= 0.9) {
    return std::nullopt;
  }
  if (mostly(shortage::rate)) {
    return diagnosis{bottleneck::rate, 0,
                     "A rate is the limit, and more threads won't help: the queue's rate kept "
                     "messages back for " +
                         share(shortage::rate) + ", and " + count_of(load.start_rate(), "task") +
                         " started each second."};
  }
  if (mostly(shortage::paused)) {
    return diagnosis{bottleneck::queue, 0,
                     "The queue is the limit: it was paused for " + share(shortage::paused) + "."};
  }
  if (mostly(shortage::time)) {
    return diagnosis{bottleneck::time, 0,
                     "Time is the limit, and more threads won't help: for " +
                         share(shortage::time) + ", the messages in the queue were not due."};
  }
  return std::nullopt;
}

std::optional<diagnosis> ask_supply(const period& load) {
  // Each of several consumers counts in full, or those with empty queues would outvote the rest.
  const double consumers = std::max(load.outcomes.supply.length() / load.length, 1.0);
  const double with_messages = 1 - load.share_of(shortage::empty) - load.share_of(shortage::time);
  if (!load.has_consumer() || consumers * with_messages <= 1 - most_of_the_time) {
    return std::nullopt;
  }
  if (load.share_of(shortage::unknown) >= 0.3) {
    return cannot_tell(busy_clause(load) + ", and the queue does not say whether messages waited");
  }
  if (load.share_of(shortage::none) < most_of_the_time) {
    return cannot_tell(busy_clause(load) +
                       ", with messages waiting at some times and not at others");
  }
  const double waited = load.outcomes.supply.wait_for_queue / load.outcomes.supply.length();
  if (waited < std::max(0.5 * (1 - load.utilisation()), 0.1)) {
    return cannot_tell("messages were waiting while " + busy_clause(load) +
                       ", so the pool's places or its byte budget may be the limit");
  }
  return diagnosis{bottleneck::queue, 0,
                   "The queue's latency is the limit: messages were waiting, but " +
                       busy_clause(load) + ", and the consumer waited for the queue for " +
                       percent(waited) +
                       " of it. A larger queue_capacity fetches more messages at once."};
}

}  // namespace millrace::adaptive
