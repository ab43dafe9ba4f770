#include <array>
#include <cstddef>
#include <cstdint>
#include <tuple>

#include <millrace/thread_pool.hpp>

#include "pool/workloads.hpp"

namespace millrace::bench {
namespace {

// Half the threads are core threads: the pool pays for being elastic, as its peers do not.
pool_options elastic(std::size_t threads, std::size_t capacity) {
  return {.core_threads = threads / 2, .max_threads = threads, .queue_capacity = capacity};
}

struct plain_pool : thread_pool {
  plain_pool(std::size_t threads, std::size_t capacity) : thread_pool(elastic(threads, capacity)) {}
};

// Each of these has a `post` that takes one of the pool's other paths.

struct with_permits : plain_pool {
  using plain_pool::plain_pool;
  void post(tiny_task<32> work) { reserve().post(work); }
};

struct with_weights : thread_pool {
  with_weights(std::size_t threads, std::size_t capacity)
      : thread_pool({.core_threads = threads / 2,
                     .max_threads = threads,
                     .queue_capacity = capacity,
                     .byte_budget = 100 * capacity}) {}
  void post(tiny_task<32> work) { thread_pool::post(work, {.weight = 100}); }
};

struct with_dropped_futures : plain_pool {
  using plain_pool::plain_pool;
  void post(tiny_task<32> work) { std::ignore = submit(work); }
};

// Each result is read once its task is a queueful old.
struct with_futures : plain_pool {
  using plain_pool::plain_pool;
  void post(tiny_task<32> work) {
    future<void>& oldest = results[submitted++ % results.size()];
    if (oldest.valid()) {
      oldest.get();
    }
    oldest = submit(work);
  }

  std::array<future<void>, 1024> results;
  std::size_t submitted = 0;
};

struct with_priorities : thread_pool {
  with_priorities(std::size_t threads, std::size_t capacity)
      : thread_pool({.core_threads = threads / 2,
                     .max_threads = threads,
                     .queue_capacity = capacity,
                     .make_queue = make_priority_queue}) {}
  void post(tiny_task<32> work) {
    random = (random * 1'664'525U) + 1'013'904'223U;
    thread_pool::post(work, {.priority = static_cast<int>(random >> 29U)});
  }

  std::uint32_t random = 0;
};

template <class Pool, std::size_t Bytes = 32>
double path(shape size) {
  return throughput<Pool>(size, tiny_task<Bytes>{});
}

}  // namespace
}  // namespace millrace::bench

int main(int argc, char** argv) {
  using namespace millrace::bench;
  return contend<plain_pool>(argc, argv,
                             {{"permit", path<with_permits>},
                              {"weight", path<with_weights>},
                              {"submit", path<with_futures>},
                              {"submit-and-forget", path<with_dropped_futures>},
                              {"large", path<plain_pool, 256>},
                              {"priority", path<with_priorities>}});
}
