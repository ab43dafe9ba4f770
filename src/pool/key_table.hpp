#pragma once

#include <cstddef>
#include <memory>

#include <millrace/detail/block_cache.hpp>
#include <millrace/pool_options.hpp>
#include <millrace/task_key.hpp>

#include "pool/hash_table.hpp"
#include "pool/intrusive_list.hpp"
#include "pool/rate_limiter.hpp"
#include "port/port.hpp"

namespace millrace::detail {

struct scheduled_task;
struct waiter;

/// What a pool knows of one key. As a list_node, it is among the keys kept only for their rate.
struct key_state : block_allocated, list_node<key_state>, hash_node<key_state> {
  explicit key_state(const task_key& given) : name(given) {}

  task_key name;
  const std::shared_ptr<const void> name_text = key_access::copy_text(name);
  intrusive_list<scheduled_task> order;  ///< Those that are due, with no start recorded.
  intrusive_list<waiter> waiters;        ///< For one of its places.
  std::size_t places = 0;
  std::size_t running = 0;     ///< Recorded starts that have not ended.
  std::size_t unanswered = 0;  ///< Calls of async_reserve whose callbacks have yet to return.
  rate_limiter starts;
};

/// The keys that are in use, and the limits on each.
///
/// Invariant: a key is here only while something refers to it, or its rate has yet to recover. The
/// latter kind are forgotten as later calls come by, which takes no timer.
///
/// Thread safety: guarded by the pool's lock.
class key_table {
 public:
  [[nodiscard]] std::size_t size() const noexcept { return keys_.size(); }
  [[nodiscard]] std::size_t concurrency() const noexcept { return concurrency_; }
  [[nodiscard]] std::size_t places() const noexcept { return places_; }
  [[nodiscard]] start_rate rate() const noexcept { return rate_; }

  /// Requires limits that are complete. False if they are the ones in force.
  bool set_limits(const key_limits& limits, port::time_point now) noexcept;

  /// Null if it is not here.
  [[nodiscard]] key_state* find(const task_key& name) noexcept {
    return find(name, key_access::hash(name));
  }
  /// The caller must give the key a use, or call forget_if_unused.
  key_state& find_or_add(const task_key& name);
  void forget_if_unused(key_state& key) noexcept;
  [[gnu::noinline]] void forget_recovered(port::time_point now) noexcept;

  [[nodiscard]] bool is_full(const key_state& key) const noexcept { return key.places >= places_; }

  /// When the key lets its next task start: `never` until one that is running ends.
  [[nodiscard]] port::time_point opens_at(const key_state& key) const noexcept {
    return key.running < concurrency_ ? key.starts.opens_at(rate_) : port::never;
  }

  /// `visit` must not add or forget a key.
  template <class Visit>
  void for_each(Visit visit) {
    keys_.for_each(visit);
  }

 private:
  key_state* find(const task_key& name, std::size_t hash) noexcept {
    return keys_.find(hash, [&](const key_state& key) { return key.name == name; });
  }

  hash_table<key_state> keys_;
  intrusive_list<key_state> recovering_;  // In the order in which they fell out of use.
  std::size_t concurrency_ = 1;
  std::size_t places_ = unbounded;
  start_rate rate_;
};

}  // namespace millrace::detail
