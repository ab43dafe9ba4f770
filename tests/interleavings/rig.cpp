#include "rig.hpp"

#include <algorithm>
#include <stdexcept>
#include <system_error>
#include <utility>
#include <variant>

namespace millrace::sim {
namespace {

using namespace std::chrono_literals;

struct thread_role {
  bool is_worker = false;
  bool is_busy = false;
};

bool was_refused(const task_record& work) {
  return work.answer && work.answer != admission::accepted;
}

}  // namespace

/// The callable that carries a task through the pool.
class rig::recorded_callable {
 public:
  recorded_callable(rig& owner, task_record& work) noexcept : owner_(&owner), work_(&work) {
    ++work.copies;
  }
  recorded_callable(recorded_callable&& other) noexcept
      : owner_(other.owner_), work_(std::exchange(other.work_, nullptr)) {}
  ~recorded_callable() {
    if (work_ != nullptr) {
      --work_->copies;
    }
  }

  [[nodiscard]] bool is_intact() const noexcept { return work_ != nullptr; }
  void operator()(const std::stop_token& stop) const { owner_->run(*work_, stop); }

 private:
  rig* owner_;
  task_record* work_;
};

rig::rig(pool_options options)
    : growth_(options.growth),
      retries_(std::holds_alternative<overflow::retry>(options.when_full)),
      runs_in_caller_(std::holds_alternative<overflow::caller_runs>(options.when_full)),
      max_threads_(options.max_threads.value()),
      queue_capacity_(options.queue_capacity),
      most_of_a_key_(options.per_key.concurrency.value_or(1)) {
  options.name = "worker";
  options.keep_alive = period;
  options.hooks = {
      .on_thread_start =
          [this] {
            port::local<thread_role>().is_worker = true;
            ++live_workers_;
          },
      .on_thread_stop = [this] { --live_workers_; },
      .on_discard = [this](discard_reason) { ++discards_; },
      .on_error = [](const std::exception_ptr&) { fail("a task or a callback threw"); },
  };
  pool_ = std::make_unique<thread_pool>(std::move(options));
}

task_record& rig::quick(task_options options) {
  return records_.emplace_back(task_record{.options = options});
}

task_record& rig::held(task_options options) {
  return doing([this](const std::stop_token&) { released_.wait(); }, options);
}

task_record& rig::doing(std::function<void(const std::stop_token&)> body, task_options options) {
  return records_.emplace_back(task_record{.body = std::move(body), .options = options});
}

void rig::check_turn(const task_record& starting) const {
  require(starting.due == port::time_point{} || port::now() >= starting.due,
          "no task starts early");
  std::size_t running = 0;
  for (const task_record& other : records_) {
    if (starting.options.key && other.options.key == starting.options.key && other.started) {
      running += other.finished ? 0U : 1U;
      const bool came_later = starting.answer && starting.answered_at < other.offered_at;
      require(!came_later || most_of_a_key_ > 1 || starting.options.delay != interval{},
              "a key keeps its order");
    }
  }
  require(running < most_of_a_key_, "a key runs no more at once than its concurrency");
}

void rig::run(task_record& work, const std::stop_token& stop) {
  require(!work.started, "a task runs once");
  check_turn(work);
  work.started = starts_++;
  auto& role = port::local<thread_role>();
  const bool occupies_worker = role.is_worker && !role.is_busy;
  if (occupies_worker) {
    role.is_busy = true;
    ++busy_workers_;
  }
  if (work.body) {
    work.body(stop);
  }
  if (occupies_worker) {
    role.is_busy = false;
    --busy_workers_;
  }
  work.finished = true;
}

template <class Offer>
task_record& rig::offer(task_record& work, Offer to_pool) {
  recorded_callable callable(*this, work);
  work.offered_at = ++calls_;
  if (work.options.delay != interval{}) {
    work.due = work.options.delay.after(port::now());
  }
  try {
    work.answer = to_pool(std::move(callable));
  } catch (const rejected& refusal) {
    work.answer = refusal.reason();
  } catch (const std::system_error&) {
    work.answer = admission::full;  // There is no thread.
  }
  work.answered_at = ++calls_;
  require(callable.is_intact() == was_refused(work), "only an accepted callable is moved from");
  return work;
}

task_record& rig::post(task_record& work) {
  return offer(work, [&](recorded_callable&& callable) {
    pool_->post(std::move(callable), work.options);
    return admission::accepted;
  });
}

task_record& rig::submit(task_record& work) {
  return offer(work, [&](recorded_callable&& callable) {
    work.result = pool_->submit(std::move(callable), work.options);
    return admission::accepted;
  });
}

task_record& rig::try_post(task_record& work) {
  return offer(work, [&](recorded_callable&& callable) {
    return pool_->try_post(std::move(callable), work.options);
  });
}

task_record& rig::try_post(task_record& work, interval limit) {
  return offer(work, [&](recorded_callable&& callable) {
    return pool_->try_post(std::move(callable), limit, work.options);
  });
}

task_record& rig::try_post(task_record& work, const std::stop_token& stop) {
  return offer(work, [&](recorded_callable&& callable) {
    return pool_->try_post(std::move(callable), stop, work.options);
  });
}

task_record& rig::post_with(permit place, task_record& work) {
  return offer(work, [&](recorded_callable&& callable) {
    std::move(place).post(std::move(callable));
    return admission::accepted;
  });
}

void rig::post_unmovable() {
  struct unmovable {
    unmovable() = default;
    // NOLINTNEXTLINE(performance-noexcept-move-constructor)
    unmovable(unmovable&& /*other*/) { throw std::runtime_error("unmovable"); }
    void operator()() const { fail("a task that could not be built has run"); }
  };
  task_record& work = quick();
  try {
    pool_->post(unmovable{});
    fail("a task that could not be built was accepted");
  } catch (const std::runtime_error&) {
    work.answer = admission::full;
  }
}

void rig::cancel(task_record& work) {
  if (work.result.valid() && work.result.cancel()) {
    require(!std::exchange(work.cancelled, true), "a task is cancelled once");
  }
}

void rig::resize(const pool_limits& change) {
  max_threads_ = change.max_threads.value_or(max_threads_);
  queue_capacity_ = change.queue_capacity.value_or(queue_capacity_);
  most_places_ = std::max(most_places_, max_threads_ + queue_capacity_);
  most_of_a_key_ = std::max(most_of_a_key_, change.per_key.concurrency.value_or(1));
  try {
    pool_->resize(change);
  } catch (const std::system_error&) {
    require(change.rate.starts || change.per_key.rate.starts, "only a rate needs a new thread");
  }
}

void rig::shutdown_now() {
  const std::vector<task> unstarted = pool_->shutdown_now();
  handed_back_ += unstarted.size();
}

void rig::race(std::initializer_list<std::function<void()>> racers) {
  sim::race(racers);
  check_at_rest();
}

void rig::settle() {
  sim::settle();
  check_at_rest();
}

void rig::pass(std::chrono::nanoseconds time) {
  advance(time);
  settle();
}

void rig::finish() {
  release();
  settle();
  if (pool_) {
    // Each task may have a delay and two rates to wait for, and a thread then its keep-alive.
    const pool_stats before = pool_->stats();
    const bool waits_for_time = before.delayed > 0 || before.keys > 0 || before.rate.starts;
    for (std::size_t waits = waits_for_time ? 3 * records_.size() : 0; waits > 0 && next_timer();
         --waits) {
      pass(period);
    }
    pass(period);
    const pool_stats last = pool_->stats();
    require(last.running + last.queued + last.blocked == 0, "all work ends, and no place leaks");
    require(last.reserved != 0 || last.bytes == 0, "no weight leaks");
    require(last.reserved != 0 || last.keys == 0 || last.per_key.rate.starts, "no key leaks");
    require(last.threads <= last.core_threads, "threads above the core retire");
    require(!next_timer(), "an idle pool has no timer");
    require(last.state == pool_state::running || last.state == pool_state::terminated,
            "a pool that is shut down terminates");
    check_counters(last);
    destroy_pool();
  }
  require(live_workers_ == 0, "the destructor joins the workers");
  check_endings();
}

// A worker that has seen a task half built naps, and may not be woken. It gets that one nap.
void rig::check_at_rest() {
  if (!pool_) {
    return;
  }
  check_places(pool_->stats());
  if (next_timer().value_or(period) < 1s) {
    advance(1s);
    sim::settle();
    require(next_timer().value_or(period) > 1s, "no thread polls");
  }
  const pool_stats now = pool_->stats();
  check_places(now);
  check_threads(now);
}

void rig::check_places(const pool_stats& now) const {
  const std::size_t held = now.running + now.queued + now.reserved;
  require(held <= most_places_, "a pool holds no more than its places");
  // A submitter that is to run its own task waits for a turn, and no longer for a place.
  const bool may_wait_for_a_turn =
      (runs_in_caller_ || busy_workers_ > 0) && (now.keys > 0 || now.rate.starts);
  require(now.blocked == 0 || retries_ || held >= now.places || now.bytes > 0 ||
              may_wait_for_a_turn || held >= now.per_key.places,
          "a free place is not kept from a waiter");
  require(now.blocked == 0 || now.state == pool_state::running, "shutdown wakes the waiters");
  require(now.offered == now.completed + now.refused + now.cancelled + now.dropped + now.expired +
                             now.handed_back + now.diverted + now.running + now.queued,
          "the counters add up at rest");
}

void rig::check_threads(const pool_stats& now) const {
  require(now.threads == live_workers_, "the count of threads is true");
  require(now.threads <= std::max(now.max_threads, busy_workers_), "a surplus thread leaves");
  const std::size_t runnable =
      now.queued - now.delayed - now.waiting_for_key - now.waiting_for_rate;
  require(now.delayed == 0 || next_timer(), "somebody will wake for a delayed task");
  require(now.waiting_for_rate == 0 || next_timer() || busy_workers_ > 0,
          "somebody will wake for the rate");
  if (runnable == 0) {
    return;
  }
  require(now.threads > 0 && busy_workers_ == now.threads,
          "no task is queued while a worker sleeps, and no place leaks");
  const bool may_queue = growth_ == growth_order::queue_first && now.threads >= now.core_threads &&
                         runnable <= now.queue_capacity;
  require(now.threads >= now.max_threads || may_queue || now.thread_failures > 0,
          "the pool grows rather than queue");
}

void rig::check_counters(const pool_stats& last) const {
  const auto count = [this](auto which) {
    return static_cast<std::size_t>(std::ranges::count_if(records_, which));
  };
  const std::size_t cancelled = count(&task_record::cancelled);
  require(last.offered == count([](const task_record& each) { return each.answer.has_value(); }),
          "every offer is counted");
  require(last.completed == starts_, "every run is counted");
  require(last.refused == count(was_refused), "every refusal is counted");
  require(last.dropped + last.expired == discards_, "every discard is counted and reported");
  require(last.handed_back == handed_back_, "every task that is handed back is counted");
  // One that is cancelled after it was handed back counts as handed back.
  require(last.cancelled <= cancelled && cancelled <= last.cancelled + handed_back_,
          "every cancellation is counted");
}

void rig::check_endings() {
  std::size_t unexplained = 0;
  for (const task_record& each : records_) {
    const int endings = int{each.finished} + int{each.cancelled} + int{was_refused(each)};
    require(endings <= 1, "a task ends in one way");
    unexplained += each.answer && endings == 0 ? 1U : 0U;
    require(each.copies == 0, "every callable is destroyed once, and every submitter returns");
    require(!each.result.valid() || each.result.wait_for(0s), "every future becomes ready");
  }
  require(discards_ <= unexplained && unexplained <= discards_ + handed_back_, "no task vanishes");
}

void request_stop(std::stop_source& source, site where) {
  unseen_step(where);
  source.request_stop();
}

void await_stop(const std::stop_token& stop) {
  event stopped;
  const port::stop_callback on_stop(stop, [&stopped] { stopped.set(); });
  stopped.wait();
}

}  // namespace millrace::sim
