// What keys cost in time and memory, and what a full one costs the others.

#include <cstddef>
#include <cstdint>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include <semaphore.h>

#include <asio/post.hpp>
#include <asio/strand.hpp>
#include <asio/thread_pool.hpp>

#include <millrace/thread_pool.hpp>

#include "pool/scheduling/trial.hpp"
#include "pool/workloads.hpp"

namespace millrace::bench {
namespace {

constexpr std::size_t key_count = 1000;
constexpr shape usual{.producers = 1, .workers = 2, .capacity = 1024};

struct plain_pool : thread_pool {
  plain_pool(std::size_t threads, std::size_t capacity)
      : thread_pool({.max_threads = threads, .queue_capacity = capacity}) {}
};

struct keyed_pool : plain_pool {
  using plain_pool::plain_pool;
  void post(tiny_task<32> work) { thread_pool::post(work, {.key = posted++ % key_count}); }

  std::size_t posted = 0;
};

// Asio's pool has no bound, so a semaphore gives it as many places as millrace has.
class strand_pool {
 public:
  strand_pool(std::size_t threads, std::size_t capacity) : workers_(threads) {
    sem_init(&places_, 0, static_cast<unsigned>(threads + capacity));
    while (strands_.size() < key_count) {
      strands_.push_back(asio::make_strand(workers_));
    }
  }

  ~strand_pool() {
    workers_.join();
    sem_destroy(&places_);
  }

  void post(tiny_task<32> work) {
    sem_wait(&places_);
    asio::post(strands_[posted_++ % key_count], [this, work] {
      work();
      sem_post(&places_);
    });
  }

 private:
  sem_t places_{};
  asio::thread_pool workers_;
  std::vector<asio::strand<asio::thread_pool::executor_type>> strands_;
  std::size_t posted_ = 0;
};

template <class Pool>
std::vector<double> tiny_tasks(const std::vector<std::size_t>& /*numbers*/) {
  return {throughput<Pool>(usual, tiny_task<32>{})};
}

void sleep_a_millisecond() {
  std::this_thread::sleep_for(1ms);
}

// Thousand tasks a second of the other keys. The full key's tasks sleep, so its fair share is one
// thread and next to no CPU.
template <class Task>
double beside_a_key(std::size_t threads, Task work, bool key_is_full) {
  thread_pool pool({.max_threads = threads,
                    .queue_capacity = usual.capacity,
                    .prestart = true,
                    .per_key = {.places = 16}});
  std::jthread filler;
  if (key_is_full) {
    filler = std::jthread([&pool](const std::stop_token& stop) {
      while (pool.try_post(sleep_a_millisecond, stop, {.key = "full"}) == admission::accepted) {
      }
    });
  }
  // Once the pool is full, tasks are accepted as fast as they finish.
  std::size_t posted = 0;
  const auto post_for = [&](clock::duration length) {
    const std::size_t before = posted;
    const auto start = clock::now();
    while (clock::now() < start + length) {
      for (int batch = 0; batch < 64; ++batch) {
        pool.post(Task(work), {.key = posted++ % key_count});
      }
    }
    return static_cast<double>(posted - before) / seconds_since(start) / 1e3;
  };
  post_for(50ms);
  return post_for(300ms);
}

// The process's peak resident MiB. A rate of 0 is none.
double distinct_keys(std::size_t count, std::size_t rate, auto key_of) {
  {
    thread_pool pool({.max_threads = usual.workers,
                      .queue_capacity = usual.capacity,
                      .per_key = {.rate = {.starts = rate == 0 ? unbounded : rate}}});
    for (std::size_t number = 0; number < count; ++number) {
      pool.post(tiny_task<32>{}, {.key = key_of(number)});
    }
  }
  census::require(count);
  return peak_resident_mebibytes();
}

}  // namespace

trial_list key_trials() {
  using numbers = const std::vector<std::size_t>&;
  return {
      {"plain", tiny_tasks<plain_pool>},
      {"keyed", tiny_tasks<keyed_pool>},
      {"strands", tiny_tasks<strand_pool>},
      {"tiny-beside",
       [](numbers given) {
         return std::vector{beside_a_key(given.at(0), tiny_task<32>{}, given.at(1) != 0)};
       }},
      {"sleeping-beside",
       [](numbers given) {
         return std::vector{beside_a_key(given.at(0), &sleep_a_millisecond, given.at(1) != 0)};
       }},
      {"integers",
       [](numbers given) {
         return std::vector{distinct_keys(given.at(0), given.at(1), std::identity())};
       }},
      {"strings",
       [](numbers given) {
         const auto name = [](std::size_t number) {
           return "customer/" + std::to_string(1'000'000'000 + number);
         };
         return std::vector{distinct_keys(given.at(0), given.at(1), name)};
       }},
  };
}

}  // namespace millrace::bench
