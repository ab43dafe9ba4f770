#include "adaptive/holds.hpp"

#include <algorithm>
#include <chrono>

namespace millrace::adaptive {
namespace {

// The fields of a snapshot are read moments apart, so a part may exceed its whole.
std::size_t without(std::size_t whole, std::size_t part) {
  return whole - std::min(whole, part);
}

std::size_t places_held(const pool_stats& now) {
  return now.running + now.queued + now.reserved;
}

// A pool that keeps work out while it has places and bytes to spare does so for the work's key.
bool has_a_full_key(const pool_stats& now, bool turned_away) {
  return (now.blocked > 0 || turned_away) && now.keys > 0 && !is_full(now) &&
         places_held(now) >= now.per_key.places.value_or(unbounded) &&
         now.bytes <= now.byte_budget / 2;
}

}  // namespace

std::optional<double> starts_a_second(const rate_limit& rate) {
  const std::size_t starts = rate.starts.value_or(unbounded);
  if (starts == unbounded) {
    return std::nullopt;
  }
  return static_cast<double>(starts) / std::chrono::duration<double>(rate.per.length()).count();
}

std::size_t due(const pool_stats& now) {
  return without(now.queued, now.delayed);
}

// While a worker wakes for the one start that a rate has allowed, no task counts as waiting for
// the rate. That start is left out, or a fast rate would pass for a want of threads.
std::size_t startable(const pool_stats& now) {
  const std::size_t unheld = without(due(now), now.waiting_for_key + now.waiting_for_rate);
  return starts_a_second(now.rate) ? std::min(unheld, without(now.rate.burst, 1)) : unheld;
}

bool is_full(const pool_stats& now) {
  return places_held(now) >= now.places;
}

holds holds::at(const pool_stats& now, std::size_t threads, bool turned_away, double seconds) {
  const auto lasting = [seconds](auto amount) { return seconds * static_cast<double>(amount); };
  const std::size_t able = now.running + startable(now);
  const std::size_t side_by_side = now.running + without(due(now), now.waiting_for_key);
  const std::size_t behind_rate = without(side_by_side, able);
  const bool backed_up = now.waiting_for_key > 0 || has_a_full_key(now, turned_away);
  // Tasks come due unevenly, so a few in line for a thread are no sign that threads are short.
  const bool mostly_delayed =
      now.delayed > 2 * (now.running + due(now)) && side_by_side <= threads + (threads / 2);

  holds seen{
      .by_key = lasting(backed_up && side_by_side <= threads),
      .by_rate = lasting(behind_rate > 0 && able < threads),
      .by_time = lasting(mostly_delayed),
      .behind_key = lasting(now.waiting_for_key),
      .behind_rate = lasting(behind_rate),
      .delayed = lasting(now.delayed),
      .pool_starts = lasting(starts_a_second(now.rate).value_or(0)),
  };
  if (backed_up) {
    seen.backed_up = seconds;
    seen.side_by_side = lasting(side_by_side);
    seen.keys = lasting(now.keys);
    seen.key_starts = seen.keys * starts_a_second(now.per_key.rate).value_or(0);
  }
  return seen;
}

holds& holds::operator+=(const holds& next) {
  for (const auto field :
       {&holds::by_key, &holds::by_rate, &holds::by_time, &holds::behind_key, &holds::behind_rate,
        &holds::delayed, &holds::backed_up, &holds::side_by_side, &holds::keys, &holds::key_starts,
        &holds::pool_starts}) {
    this->*field += next.*field;
  }
  return *this;
}

}  // namespace millrace::adaptive
