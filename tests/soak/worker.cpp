// The soak test's long-lived user of the libraries.
//
//   soak_worker QUEUE LEDGER SEED
//
// One pool serves a consumer and a producer that offers far more than fits, while its limits change
// at random. It outlasts a full disk, and on SIGTERM checks that every task is accounted for.

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <millrace/consumer.hpp>
#include <millrace/thread_pool.hpp>

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

/// What became of the producer's tasks, counted without the pool's help. The atomics order nothing.
struct accounts {
  std::uint64_t offered = 0;
  std::uint64_t refused = 0;
  std::uint64_t cancelled = 0;
  std::atomic<std::uint64_t> ran{0};
  std::atomic<std::uint64_t> thrown{0};
  std::atomic<std::uint64_t> caught{0};
};

class soak_worker {
 public:
  soak_worker(std::string address, std::string ledger, unsigned seed)
      : address_(std::move(address)), ledger_(std::move(ledger)), random_(seed) {}

  /// Runs until one of `signals` comes, and returns whether the accounts add up.
  bool run(const sigset_t& signals) {
    {
      const std::jthread consuming([this](const std::stop_token& stop) { consume(stop); });
      const timespec pause{.tv_sec = 0, .tv_nsec = 20'000'000};
      while (::sigtimedwait(&signals, nullptr, &pause) < 0) {
        resize_now_and_then();
        overload();
      }
    }
    pool_.wait_idle();
    return audit();
  }

 private:
  std::size_t up_to(std::size_t most) {
    return std::uniform_int_distribution<std::size_t>(0, most)(random_);
  }

  void resize_now_and_then() {
    if (up_to(4) == 0) {
      const std::size_t threads = 1 + up_to(7);
      pool_.resize({.core_threads = up_to(threads),
                    .max_threads = threads,
                    .queue_capacity = up_to(8)});  // The driver counts on 16 places at most.
      ++resizes_;
    }
  }

  auto task() {
    return [this, payload = std::vector<char>(up_to(64'000)), throws = up_to(4) == 0] {
      std::this_thread::sleep_for(std::chrono::microseconds(payload.size() / 16));
      ++tasks_.ran;
      if (throws) {
        ++tasks_.thrown;
        throw std::runtime_error("a task fails");
      }
    };
  }

  void overload() {
    for (int i = 0; i < 30; ++i, ++tasks_.offered) {
      tasks_.refused += pool_.try_post(task()) == admission::accepted ? 0 : 1;
    }

    ++tasks_.offered;
    future<void> result = pool_.submit(task());
    if (up_to(1) == 0) {
      result.cancel();
    }
    try {
      result.get();
    } catch (const discarded&) {
      ++tasks_.cancelled;
    } catch (const std::runtime_error&) {
      ++tasks_.caught;
    }
  }

  void consume(const std::stop_token& stop) {
    const auto source = open_queue(address_);
    consumer(pool_, *source, [this](const message& job) { handle(job); }, {.backoff = 20ms})
        .run(stop);
  }

  // The same rules as the driver's job.
  void handle(const message& job) const {
    const auto number = std::stoull(job.body);
    std::this_thread::sleep_for(50ms);
    if (number % 97 == 0 || (number % 7 == 0 && job.attempt == 1)) {
      throw std::runtime_error("a message fails");
    }
    std::ofstream(ledger_, std::ios::app) << number << '\n';
  }

  [[nodiscard]] bool audit() const {
    const pool_stats pool = pool_.stats();
    std::cout << resizes_ << " resizes; " << tasks_.offered << " tasks offered = " << tasks_.ran
              << " run + " << tasks_.refused << " refused + " << tasks_.cancelled << " cancelled; "
              << tasks_.thrown << " exceptions thrown, " << tasks_.caught << " reported\n";
    return tasks_.offered == tasks_.ran + tasks_.refused + tasks_.cancelled &&
           tasks_.thrown == tasks_.caught && pool.failed == tasks_.thrown &&
           pool.refused == tasks_.refused && pool.cancelled == tasks_.cancelled &&
           pool.offered == pool.completed + pool.refused + pool.cancelled &&
           pool.running + pool.queued + pool.reserved + pool.blocked == 0;
  }

  std::string address_;
  std::string ledger_;
  std::mt19937 random_;
  std::uint64_t resizes_ = 0;
  accounts tasks_;
  thread_pool pool_{
      {.max_threads = 4,
       .keep_alive = 50ms,
       .queue_capacity = 0,
       .hooks = {.on_error = [this](const std::exception_ptr&) { ++tasks_.caught; }}}};
};

}  // namespace
}  // namespace millrace::test

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: soak_worker QUEUE LEDGER SEED\n";
    return 2;
  }
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  millrace::test::soak_worker worker(argv[1], argv[2], static_cast<unsigned>(std::stoul(argv[3])));
  return worker.run(signals) ? 0 : 1;
}
