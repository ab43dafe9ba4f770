#include "pool/offering.hpp"

#include <stdexcept>
#include <utility>

#include "pool/admission.hpp"
#include "pool/overflow.hpp"
#include "pool/scheduling.hpp"
#include "pool/waiting.hpp"

namespace millrace::detail {
namespace {

// False, with nothing done, if the task needs the slow path.
bool try_accept_any(pool_core& pool, task_factory factory, const task_options& options) {
  return is_scheduled(options) ? try_accept_scheduled(pool, factory, options)
                               : try_accept(pool, factory, {options.weight, options.priority}) ==
                                     capacity::result::taken;
}

}  // namespace

void throw_forked(const pool_core& pool) {
  throw std::logic_error("millrace: pool '" + pool.options.name +
                         "' was created before a fork, and its threads are not in this process");
}

// The slow paths keep the pool alive, since its destructor may be what ends a wait.

void offer(pool_core& pool, task_factory factory, const task_options& options,
           const std::stop_token& stop) {
  if (!try_accept_any(pool, factory, options)) {
    post_by_policy(*pool.shared_from_this(), factory, options, stop);
  }
}

admission try_offer(pool_core& pool, task_factory factory, const task_options& options,
                    interval limit, const std::stop_token& stop) {
  if (!stop.stop_requested() && try_accept_any(pool, factory, options)) {
    return admission::accepted;
  }
  const auto alive = pool.shared_from_this();
  const call_scope scope(&pool);
  wait_result given = wait_for_place(pool, options, limit, stop);
  if (given.place && commit(pool, given, factory, options)) {
    return admission::accepted;
  }
  pool.counters.count_without_place(outcome::refused);
  return given.verdict == admission::accepted ? admission::shut_down : given.verdict;
}

}  // namespace millrace::detail
