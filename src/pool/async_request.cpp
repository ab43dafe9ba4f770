#include "pool/async_request.hpp"

#include <optional>
#include <utility>

#include "pool/place_request.hpp"

namespace millrace::detail {
namespace {

// A call of async_reserve. It owns itself, through its waiter, until it is answered.
class async_request final : public callback {
 public:
  async_request(std::shared_ptr<pool_core> pool, std::function<void(permit)> on_answer,
                const task_options& options)
      : pool_(std::move(pool)), on_answer_(std::move(on_answer)), options_(options) {}

  // Returns the request if it has its answer already.
  static std::unique_ptr<callback> send(std::unique_ptr<async_request> self,
                                        const std::stop_token& stop) {
    const std::shared_ptr<pool_core> pool = self->pool_;
    const call_scope scope(pool.get());
    waiter& request = self->request_;
    self->on_stop_.emplace(stop, withdraw_on_stop{pool.get(), &request});
    pool_lock lock(*pool);
    if (request.answer) {
      return self;
    }
    key_state* const key = key_of(*pool, self->options_);
    const bool is_behind = key != nullptr && key->unanswered > 0;
    if (!join_wait_queue(*pool, request, key, !is_behind)) {
      return self;
    }
    self->count_in(key);
    request.on_answer = std::move(self);
    if (is_behind) {
      pool->serve_waiters(lock);
    }
    return nullptr;
  }

  // Puts an answer that is known behind those that are due.
  static void defer(std::unique_ptr<async_request> self, wait_result given) noexcept {
    const std::shared_ptr<pool_core> pool = self->pool_;
    self->request_.held_key = given.key.release();
    self->request_.answer = grant{given.verdict, std::move(given.place)};
    pool_lock lock(*pool);
    self->count_in(self->request_.held_key);
    pool->schedule(lock, pool->answers, callback_queue(std::move(self)));
  }

  void run() noexcept override {
    on_stop_.reset();  // This waits for a withdrawal under way on another thread.
    pool_->runner.call(on_answer_,
                       permit_access::make(pool_, take_answer(*pool_, request_), options_));
    if (key_ != nullptr) {
      const pool_lock lock(*pool_);
      --key_->unanswered;
      pool_->scheduled.keys.forget_if_unused(*key_);
    }
  }

 private:
  // Later requests for the key go behind this one, so that their tasks are accepted in order.
  void count_in(key_state* key) noexcept {
    key_ = key;
    if (key != nullptr) {
      ++key->unanswered;
    }
  }

  const std::shared_ptr<pool_core> pool_;
  const std::function<void(permit)> on_answer_;
  const stored_options options_;
  waiter request_{options_.weight};
  key_state* key_ = nullptr;  // Set if it counts as unanswered there.
  std::optional<port::stop_callback<withdraw_on_stop>> on_stop_;
};

// `full` also if an earlier request for the key is unanswered.
wait_result try_at_once(pool_core& pool, const std::stop_token& stop, const task_options& options) {
  if (stop.stop_requested()) {
    return {{admission::cancelled}};
  }
  if (options.key) {
    const pool_lock lock(pool);
    const key_state* const key = pool.scheduled.keys.find(options.key);
    if (key != nullptr && key->unanswered > 0) {
      return {{admission::full}};
    }
  }
  return reserve_now(pool, options);
}

// A coroutine that reserves in a loop may never return from its callback by itself.
bool is_holding_up_answers(pool_core& pool) {
  if (!strand_runner::contains(&pool.answers)) {
    return false;
  }
  const pool_lock lock(pool);
  return pool.life.is_running() && !pool.answers.empty();
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): the copy outlives a callback that ends it.
void async_reserve(std::shared_ptr<pool_core> pool, std::function<void(permit)> on_answer,
                   const std::stop_token& stop, const task_options& options) {
  wait_result at_once = try_at_once(*pool, stop, options);
  const bool defers = at_once.place && is_holding_up_answers(*pool);
  if (at_once.verdict != admission::full && !defers) [[likely]] {
    pool->runner.call(on_answer, permit_access::make(pool, std::move(at_once), options));
    return;
  }
  auto request = std::make_unique<async_request>(pool, std::move(on_answer), options);
  if (defers) {
    async_request::defer(std::move(request), std::move(at_once));
  } else if (const auto answered = async_request::send(std::move(request), stop)) {
    answered->run();
  }
}

}  // namespace millrace::detail
