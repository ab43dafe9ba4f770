#include "pool/pool_counters.hpp"

#include <algorithm>

#include "pool/durations.hpp"

namespace millrace::detail {
namespace {

// The number nearest to `estimate` that has these low 32 bits.
std::uint64_t widen(std::uint32_t low_bits, std::uint64_t estimate) noexcept {
  const auto error = static_cast<std::int32_t>(low_bits - static_cast<std::uint32_t>(estimate));
  return estimate + static_cast<std::uint64_t>(std::int64_t{error});
}

}  // namespace

void pool_counters::count_without_place(outcome ended) noexcept {
  add(without_place_);
  count(ended);
  if (ended == outcome::succeeded || ended == outcome::failed) {
    add(ran_in_caller_);
  }
}

void pool_counters::remove_worker(waking_lock& /*lock*/, worker_counter& removed) noexcept {
  add(outcomes_[static_cast<std::size_t>(outcome::succeeded)], removed.succeeded());
  workers_.erase(removed);
}

void pool_counters::report(waking_lock& /*lock*/, pool_stats& into, std::uint32_t accepted,
                           std::size_t unfinished) const noexcept {
  const auto read = [](const counter& from) { return from.load(std::memory_order_relaxed); };
  const auto total = [&](outcome ended) {
    return read(outcomes_[static_cast<std::size_t>(ended)]);
  };
  into.ran_in_caller = read(ran_in_caller_);
  into.failed = total(outcome::failed);
  into.completed = total(outcome::succeeded) + into.failed;
  into.refused = total(outcome::refused);
  into.cancelled = total(outcome::cancelled);
  into.dropped = total(outcome::dropped);
  into.expired = total(outcome::expired);
  into.handed_back = total(outcome::handed_back);
  into.diverted = total(outcome::diverted);

  std::size_t running = children_running();
  for (const worker_counter* each = workers_.first(); each != nullptr; each = each->next()) {
    const std::uint64_t progress = each->load();
    into.completed += progress / 2;
    running += progress % 2;
  }
  into.running = std::min(running, unfinished);
  into.queued = unfinished - into.running;

  // The sum is off by the tasks that moved while it was read, so it gives only the high bits.
  into.offered = widen(accepted + static_cast<std::uint32_t>(read(without_place_)),
                       into.completed + into.refused + into.cancelled + into.dropped +
                           into.expired + into.handed_back + into.diverted + unfinished);
  accumulate(into.blocked_time, std::chrono::nanoseconds(read(nanoseconds_spun_)));
}

}  // namespace millrace::detail
