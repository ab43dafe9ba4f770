#include "queues/amqp/topology.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <limits>
#include <span>
#include <string_view>
#include <utility>

#include "queues/broker/retry_metadata.hpp"
#include "queues/not_found.hpp"

namespace millrace::detail::amqp {
namespace {

using namespace std::chrono_literals;

using std::chrono::days;

struct tier {
  std::string_view suffix;
  std::chrono::milliseconds longest;
};

/// The longest expiry that every version of the broker accepts: 49 days.
constexpr std::chrono::milliseconds longest_expiry(std::numeric_limits<std::uint32_t>::max());

constexpr tier catch_all{".long", longest_expiry};

/// Every worker declares these, in every release.
constexpr auto standing_tiers =
    std::to_array<tier>({{".2s", 2s}, {".15s", 15s}, {".2m", 2min}, catch_all});

/// Each is at most twice as long as the one before. One is made when first needed, after all that
/// are shorter, so the first that is missing ends a search.
constexpr auto long_tiers = std::to_array<tier>({
    {".4m", 4min},
    {".8m", 8min},
    {".15m", 15min},
    {".30m", 30min},
    {".1h", 1h},
    {".2h", 2h},
    {".3h", 3h},
    {".6h", 6h},
    {".12h", 12h},
    {".1d", days(1)},
    {".2d", days(2)},
    {".4d", days(4)},
    {".7d", days(7)},
    {".14d", days(14)},
    {".28d", days(28)},
    {".49d", longest_expiry},
});

/// AMQP's 255 bytes, less room for a suffix.
constexpr std::size_t longest_name = 240;

std::string tier_name(const endpoint& target, const tier& which) {
  return target.queue_name(queue_role::delayed).append(which.suffix);
}

const tier& standing_tier_for(std::chrono::milliseconds delay) {
  return *std::ranges::lower_bound(standing_tiers, delay, {}, &tier::longest);
}

bool is_long(std::chrono::milliseconds delay) {
  return standing_tier_for(delay).suffix == catch_all.suffix;
}

const tier& tier_for(std::chrono::milliseconds delay) {
  return is_long(delay) ? *std::ranges::lower_bound(long_tiers, delay, {}, &tier::longest)
                        : standing_tier_for(delay);
}

std::vector<std::string> tier_names(const endpoint& target, std::span<const tier> tiers) {
  std::vector<std::string> names;
  names.reserve(tiers.size());
  for (const tier& each : tiers) {
    names.push_back(tier_name(target, each));
  }
  return names;
}

std::vector<amqp_table_entry_t> tier_arguments(const endpoint& target, const tier& which) {
  return {text_field("x-queue-type", "quorum"),
          number_field("x-message-ttl", which.longest.count()),
          text_field("x-dead-letter-exchange", ""),
          text_field("x-dead-letter-routing-key", target.queue),
          // The safe strategy takes effect only together with this kind of overflow.
          text_field("x-dead-letter-strategy", "at-least-once"),
          text_field("x-overflow", "reject-publish")};
}

/// Declaring a queue with other arguments than it has is an error, so this asks first.
bool ensure(connection& link, const std::string& queue, std::vector<amqp_table_entry_t> arguments) {
  const bool missing = !link.depth(queue);
  if (missing) {
    link.declare(queue, arguments);
  }
  return missing;
}

/// The ready messages in all of these. A queue that does not exist has none.
std::optional<std::uint64_t> count(connection& link, const std::vector<std::string>& queues) {
  constexpr int most_tries = 4;
  std::uint64_t sum = 0;
  for (const std::string& queue : queues) {
    queue_depth found{.doubtful = true};
    for (int tries = 0; found.doubtful; ++tries) {
      if (tries == most_tries) {
        return std::nullopt;
      }
      found = link.depth(queue).value_or(queue_depth{});
    }
    sum += found.ready;
  }
  return sum;
}

}  // namespace

topology::topology(const endpoint& target) : target_(target) {
  if (target.queue.empty()) {
    throw queue_error("the address names no queue: end it with ?queue=NAME");
  }
  if (target.queue.size() > longest_name) {
    throw queue_error("the queue's name is too long: the limit is " + std::to_string(longest_name) +
                      " bytes");
  }
}

std::vector<std::string> topology::delay_queues() const {
  return tier_names(target_, standing_tiers);
}

std::vector<std::string> topology::long_delay_queues() const {
  return tier_names(target_, long_tiers);
}

std::chrono::milliseconds topology::longest_delay() {
  return longest_expiry;
}

destination topology::way_to(queue_role role, interval delay) const {
  if (role != queue_role::delayed) {
    return {.queue = target_.queue_name(role), .aside = role != queue_role::main};
  }
  const auto length =
      std::min(std::chrono::ceil<std::chrono::milliseconds>(delay.length()), longest_expiry);
  return {.queue = tier_name(target_, tier_for(length)), .aside = true, .delay = length};
}

bool topology::ensure_main(connection& link, const std::string& type, int max_priority) const {
  std::vector<amqp_table_entry_t> arguments;
  if (max_priority > 0) {
    arguments = {text_field("x-queue-type", "classic"),
                 number_field("x-max-priority", max_priority)};
  } else if (!type.empty()) {
    arguments.push_back(text_field("x-queue-type", type));
  }
  const bool is_new = ensure(link, main(), std::move(arguments));
  if (is_new) {
    sync_definitions(link);
  }
  return is_new;
}

void topology::ensure_side_queues(connection& link) const {
  const amqp_table_entry_t quorum = text_field("x-queue-type", "quorum");
  // By default RabbitMQ 4 drops a message on its 21st delivery.
  const amqp_table_entry_t never_dropped =
      number_field("x-delivery-limit", std::numeric_limits<std::int32_t>::max());
  bool any_is_new = ensure(link, dead(), {quorum, never_dropped});
  any_is_new |= ensure(link, isolated(), {quorum, never_dropped});
  for (const tier& each : standing_tiers) {
    any_is_new |= ensure(link, tier_name(target_, each), tier_arguments(target_, each));
  }
  if (any_is_new) {
    sync_definitions(link);
  }
}

std::string topology::ensure_long_tier(connection& link, const destination& to) const {
  if (!to.delay || !is_long(*to.delay)) {
    return to.queue;
  }
  std::string usable = to.queue;
  bool any_is_new = false;
  for (const tier& each : std::span(long_tiers.data(), &tier_for(*to.delay) + 1)) {
    const std::string queue = tier_name(target_, each);
    if (link.depth(queue)) {
      continue;
    }
    auto arguments = tier_arguments(target_, each);
    const auto why = link.try_declare(queue, arguments);
    // The second is how a limit on the number of queues is reported.
    if (why && (why->code == AMQP_ACCESS_REFUSED || why->code == AMQP_PRECONDITION_FAILED)) {
      usable = tier_name(target_, catch_all);
      target_.options.log("messages for '" + to.queue + "' wait in '" + usable +
                          "' instead, where a longer delay can hold them up: " + why->text);
      break;
    }
    if (why) {
      link.declare(queue, arguments);
    }
    any_is_new = true;
  }
  if (any_is_new) {
    sync_definitions(link);
  }
  return usable;
}

// With Mnesia, the broker may answer a declare before it has written that the change is committed.
// A crash then undoes the queue, with all the messages that it has confirmed. Each later change
// syncs the same log, so this makes two. The name is one that a worker has the right to declare.
void topology::sync_definitions(connection& link) const {
  const std::string scratch =
      target_.queue_name(queue_role::delayed) + '.' + unique_id().substr(0, 6);
  std::array arguments{text_field("x-queue-type", "classic"),
                       number_field("x-expires", std::chrono::milliseconds(1min).count())};
  if (const auto why = link.try_declare(scratch, arguments)) {
    target_.options.log(
        "a crash of the broker in the next seconds may undo the queues just created: " + why->text);
    return;
  }
  amqp_queue_delete_t remove{};
  remove.queue = bytes(scratch);
  static_cast<void>(link.ask(AMQP_QUEUE_DELETE_METHOD, &remove));  // If refused, it expires.
}

queue_depth topology::require_main(connection& link) const {
  if (const auto found = link.depth(main())) {
    return *found;
  }
  throw queue_not_found("the queue '" + main() +
                        "' does not exist: it was deleted, or never created");
}

std::optional<std::uint64_t> topology::count_ready(connection& link) const {
  require_main(link);
  // What a dead worker left in isolation is on its way back to the main queue, so count it first.
  return count(link, {isolated(), main()});
}

std::optional<std::uint64_t> topology::count_delayed(connection& link) const {
  std::vector<std::string> queues = delay_queues();
  for (std::string& each : long_delay_queues()) {
    if (!link.depth(each)) {
      break;
    }
    queues.push_back(std::move(each));
  }
  return count(link, queues);
}

// The long tiers come last, since the broker logs an error for the one that is missing.
bool topology::looks_empty(connection& link) const {
  // For a quorum queue that has no leader the broker answers at once, with zeros. Only the queue
  // itself can answer a fetch.
  const auto yields_one = [&](const std::string& queue) {
    const auto late = link.fetch(queue);
    if (late) {
      link.requeue(late->tag);
    }
    return late.has_value();
  };
  if (count(link, delay_queues()) != 0U || count_ready(link) != 0U ||
      std::ranges::any_of(delay_queues(), yields_one)) {
    return false;
  }
  for (const std::string& queue : long_delay_queues()) {
    const auto found = link.depth(queue);
    if (!found) {
      break;
    }
    if (found->ready > 0 || found->doubtful || yields_one(queue)) {
      return false;
    }
  }
  return true;
}

std::optional<std::uint64_t> topology::count_dead(connection& link) const {
  return count(link, {dead()});
}

}  // namespace millrace::detail::amqp
