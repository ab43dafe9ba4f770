// A pool that may have 64 threads finds out that its database serves only 8 calls at a time.

#include <chrono>
#include <cstdio>
#include <thread>

#include <millrace/adaptive_threads.hpp>

int main() {
  using namespace std::chrono_literals;
  millrace::thread_pool database(8);
  const auto query = [] { std::this_thread::sleep_for(10ms); };

  millrace::thread_pool pool({.core_threads = 1, .max_threads = 64, .queue_capacity = 16});
  const millrace::adaptive_threads sizer(pool);

  std::size_t threads = 0;
  for (int task = 0; task < 2500; ++task) {
    pool.post([&] { database.submit(query).get(); });
    if (const millrace::pool_stats now = pool.stats(); now.max_threads != threads) {
      threads = now.max_threads;
      std::printf("%5.2Lf s: %zu threads\n", now.uptime / 1.0s, threads);
    }
  }
}
