#pragma once

#include <cstddef>
#include <functional>
#include <future>
#include <optional>
#include <stop_token>
#include <vector>

#include <millrace/thread_pool.hpp>

namespace millrace::detail::consuming {

/// The places that the consumer has reserved and not yet given to a message, and its request for
/// one more when the pool is full.
///
/// Invariant: at most one request is in the pool's wait queue. After destruction, nothing is
/// reserved or requested.
///
/// Thread safety: one thread.
class permit_pool {
 public:
  /// `wake` is called, from any thread, when a request is answered. A copy may outlive this object.
  permit_pool(thread_pool& pool, std::function<void()> wake);
  ~permit_pool() { cancel_request(); }

  permit_pool(const permit_pool&) = delete;
  permit_pool& operator=(const permit_pool&) = delete;

  /// Reserves weightless places until it has `wanted` or the pool is full, and returns how many it
  /// has, up to `wanted`. It waits a moment for each of the first `about_to_be_freed`.
  [[nodiscard]] std::size_t reserve(std::size_t wanted, std::size_t about_to_be_freed);

  /// A permit of this weight, in exchange for an unused place if there is one. It is empty if the
  /// pool has no room for it now.
  [[nodiscard]] permit take(std::size_t weight);

  /// What the unused places hold of the pool's byte budget.
  [[nodiscard]] std::size_t unused_weight() const noexcept;

  /// Frees the places that were not taken.
  void release_unused() noexcept { unused_.clear(); }

  /// Asks for a place of this weight in turn with the pool's other users. An earlier request keeps
  /// its turn if it is for the same weight, and is cancelled if not.
  void request(std::size_t weight);
  /// If the request has been answered, adds its place to the unused ones.
  void collect_answer();
  /// Withdraws the request, if there is one, and frees the place that it may have got.
  void cancel_request() noexcept;

  /// Whether the pool has refused a place because it is shut down.
  [[nodiscard]] bool saw_shutdown() const noexcept { return saw_shutdown_; }

 private:
  /// A permit does not tell its own weight.
  struct weighted_permit {
    permit place;
    std::size_t weight = 0;
  };

  struct pending_request {
    std::size_t weight;
    std::stop_source cancellation;
    std::future<permit> answer;
  };

  /// Keeps the place if `answer` has one, and says whether it had.
  bool keep(permit answer, std::size_t weight);

  thread_pool& pool_;
  const std::function<void()> wake_;
  std::vector<weighted_permit> unused_;
  std::optional<pending_request> request_;
  bool saw_shutdown_ = false;
};

}  // namespace millrace::detail::consuming
