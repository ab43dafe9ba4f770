#include "pool/limits.hpp"

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <string>

#include "port/port.hpp"

namespace millrace::detail {
namespace {

constexpr std::size_t most_threads = std::size_t{1} << 16U;
constexpr std::size_t most_capacity = std::size_t{1} << 29U;

void require_between(const char* field, std::size_t value, std::size_t least, std::size_t most,
                     const char* remark = "") {
  if (value < least || value > most) {
    throw std::invalid_argument("millrace: " + std::string(field) + " is " + std::to_string(value) +
                                ", but must be from " + std::to_string(least) + " to " +
                                std::to_string(most) + remark);
  }
}

[[noreturn]] void refuse_field(const char* field, const char* complaint) {
  throw std::invalid_argument(std::string("millrace: ") + field + complaint);
}

std::optional<std::size_t> changed_count(const char* field, std::optional<std::size_t> before,
                                         std::optional<std::size_t> change) {
  if (change == 0U) {
    refuse_field(field, " must be more than 0, or millrace::unbounded");
  }
  return change ? change : before;
}

rate_limit changed_rate(const char* field, const rate_limit& before, const rate_limit& change) {
  if (!change.starts) {
    if (change.per != rate_limit{}.per || change.burst != rate_limit{}.burst) {
      refuse_field(field, ".starts must be set where per or burst is");
    }
    return before;
  }
  if (change.starts == 0U) {
    refuse_field(field, ".starts must be more than 0, or millrace::unbounded");
  }
  if (change.per == interval{} || change.per == interval::forever()) {
    refuse_field(field, ".per must be more than zero, and less than a century");
  }
  if (change.burst == 0) {
    refuse_field(field, ".burst must be more than 0");
  }
  return change.starts == unbounded ? rate_limit{} : change;
}

}  // namespace

limits limits::from(const pool_options& options) {
  if (options.name.empty() || options.name.find('\0') != std::string::npos) {
    throw std::invalid_argument("millrace: name must not be empty or contain a NUL");
  }
  const auto* handler = std::get_if<overflow::handler>(&options.when_full);
  if (handler != nullptr && !*handler) {
    throw std::invalid_argument("millrace: when_full is an empty handler");
  }
  if (options.max_queue_wait == interval{}) {
    throw std::invalid_argument("millrace: max_queue_wait must be more than zero");
  }
  if (options.stack_size != 0) {
    require_between("stack_size", options.stack_size, port::min_stack_size(), unbounded / 2,
                    ", or 0");
  }
  const std::size_t core = options.core_threads.value_or(0);
  require_between("core_threads", core, 0, most_threads);
  return limits{}.changed_by({
      .core_threads = options.core_threads,
      .max_threads = options.max_threads ? *options.max_threads : std::max(available_cpus(), core),
      .keep_alive = options.keep_alive,
      .queue_capacity = options.queue_capacity,
      .byte_budget = options.byte_budget,
      .rate = options.rate,
      .per_key = options.per_key,
  });
}

limits limits::changed_by(const pool_limits& change) const {
  limits next = *this;
  next.max_threads = change.max_threads.value_or(max_threads);
  next.core_follows_max = core_follows_max && !change.core_threads;
  next.core_threads =
      next.core_follows_max ? next.max_threads : change.core_threads.value_or(core_threads);
  next.keep_alive = change.keep_alive.value_or(keep_alive);
  next.queue_capacity = change.queue_capacity.value_or(queue_capacity);
  next.byte_budget = change.byte_budget.value_or(byte_budget);
  next.rate = changed_rate("rate", rate, change.rate);
  next.per_key = {
      changed_count("per_key.concurrency", per_key.concurrency, change.per_key.concurrency),
      changed_count("per_key.places", per_key.places, change.per_key.places),
      changed_rate("per_key.rate", per_key.rate, change.per_key.rate)};

  require_between("max_threads", next.max_threads, 1, most_threads);
  require_between("core_threads", next.core_threads, 0, next.max_threads, " (max_threads)");
  if (next.queue_capacity != unbounded) {
    require_between("queue_capacity", next.queue_capacity, 0, most_capacity,
                    ", or millrace::unbounded");
  }
  if (next.byte_budget == 0) {
    throw std::invalid_argument(
        "millrace: byte_budget must be more than 0, or millrace::unbounded");
  }
  return next;
}

}  // namespace millrace::detail
