#include "pool/nesting.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "pool/completion.hpp"
#include "pool/task_scope.hpp"
#include "pool/turns.hpp"

namespace millrace::detail {
namespace {

void run_without_place(pool_core& pool, task work) {
  entry held{std::move(work)};
  const claimed_task claimed{held, task_access::state_of(held.work)};
  if (claimed.state != nullptr && !claimed.state->claim_loose()) {
    pool.counters.count_without_place(outcome::cancelled);
    return;
  }
  const auto run = [&] { return pool.runner.run(claimed); };
  run_to_end(pool, claimed, run, [&](bool succeeded) {
    pool.counters.count_without_place(succeeded ? outcome::succeeded : outcome::failed);
    complete(pool, claimed, [] {});
  });
}

void run_at_rate(pool_core& pool, task work) {
  if (await_rate(pool, pool_state::stopping)) {
    run_without_place(pool, std::move(work));
  } else {
    pool.counters.count_without_place(outcome::dropped);
    pool.runner.call(pool.options.hooks.on_discard, discard_reason::dropped);
  }
}

}  // namespace

nested_frame::nested_frame() noexcept : outer_(innermost()), depth_(current_depth() + 1) {
  innermost() = this;
}

nested_frame::~nested_frame() {
  run_deferred();  // Any that are left, if a task has ended the thread.
  innermost() = outer_;
}

template <class Run>
void nested_frame::in_new_frame(Run run) {
  nested_frame frame;
  run();
  frame.run_deferred();
}

// Newest first: depth first, a tree of tasks needs the least room.
void nested_frame::run_deferred() {
  while (!deferred_.empty()) {
    deferred_task next = std::move(deferred_.back());
    deferred_.pop_back();
    run_at_rate(*next.pool, std::move(next.work));
  }
}

nested_frame*& nested_frame::innermost() noexcept {
  return port::local<nested_frame*>();
}

std::size_t nested_frame::current_depth() noexcept {
  return innermost() != nullptr ? innermost()->depth_ : 0;
}

bool nested_frame::would_defer() noexcept {
  return current_depth() >= most_depth / 2 && innermost()->deferred_.size() < most_deferred;
}

void nested_frame::defer(pool_core& pool, task work) {
  innermost()->deferred_.push_back({pool.shared_from_this(), std::move(work)});
}

void nested_frame::run_now(pool_core& pool, task work) {
  in_new_frame([&] { run_without_place(pool, std::move(work)); });
}

void nested_frame::require_depth() {
  if (!has_room()) {
    throw std::logic_error("millrace: " + std::to_string(most_depth) +
                           " tasks are nested on this stack, each waiting for the next; one more "
                           "could overflow it, and to block could deadlock the pool");
  }
}

void nested_frame::run_if_deferred(const future_state& awaited) {
  for (nested_frame* each = innermost(); each != nullptr; each = each->outer_) {
    const auto found = std::ranges::find_if(each->deferred_, [&](deferred_task& deferred) {
      return task_access::state_of(deferred.work) == &awaited;
    });
    if (found != each->deferred_.end()) {
      require_depth();
      deferred_task child = std::move(*found);
      each->deferred_.erase(found);
      in_new_frame([&] { run_at_rate(*child.pool, std::move(child.work)); });
      return;
    }
  }
}

void nested_frame::run_child(pool_core& pool, future_state& claimed) {
  entry held{.metadata = {.weight = claimed.weight()}};
  const claimed_task child{held, &claimed};
  in_new_frame([&] {
    if (claimed.expiry() != port::never && port::now() > claimed.expiry()) {
      discard(pool, child, discard_reason::expired);
      return;
    }
    pool.counters.begin_child();
    const auto run = [&] {
      const task_scope holding(claimed.record(), &claimed);
      return pool.runner.run(child);
    };
    run_to_end(pool, child, run, [&](bool succeeded) {
      pool.counters.end_child();
      finish(pool, child, succeeded ? outcome::succeeded : outcome::failed);
    });
  });
}

}  // namespace millrace::detail
