// The soak's user of the libraries: a consumer whose handler returns a future, from a second pool
// that also has work of its own. It runs until SIGTERM.
//
//   soak_library_worker QUEUE TRACE WORKER

#include <csignal>
#include <cstdint>
#include <exception>
#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>

#include <millrace/consumer.hpp>

#include "soak/controls/job.hpp"
#include "soak/controls/pool_work.hpp"

namespace millrace::test::soak {
namespace {

void throw_unless_done(event result) {
  if (result == event::failed) {
    throw std::runtime_error("a message fails");
  }
  if (result == event::busy) {
    throw retry_after(busy_for);
  }
  if (result == event::gave_up) {
    throw give_up("a message is bad");
  }
}

void work(const std::string& address, const trace& log, std::int64_t worker) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  const auto source = open_queue(address);
  thread_pool second(
      {.max_threads = places + 2, .prestart = true, .per_key = {.rate = {.starts = 1000}}});
  thread_pool first(
      {.max_threads = threads, .queue_capacity = queue_capacity, .rate = {.starts = own_rate}});
  const auto handle = [&](const message& next, const std::stop_token& stop) {
    const job begun(log, worker, std::stoll(next.body), next.attempt);
    return second.submit([begun, stop] { throw_unless_done(begun.finish(stop)); });
  };
  consumer consuming(first, *source, handle, {.max_attempts = max_attempts, .backoff = backoff});

  pool_work own(second);
  {
    // A failure of the queue ends the process, and the driver reports that.
    const std::jthread running([&](const std::stop_token& stop) { consuming.run(stop); });
    const timespec pause{.tv_sec = 0,
                         .tv_nsec = worker == lasting_library ? 10'000'000 : 200'000'000};
    while (::sigtimedwait(&signals, nullptr, &pause) < 0) {
      own.run_round();
    }
  }
  own.finish();
}

}  // namespace
}  // namespace millrace::test::soak

int main(int argc, char** argv) try {
  if (argc != 4) {
    throw std::invalid_argument("usage: soak_library_worker QUEUE TRACE WORKER");
  }
  millrace::test::soak::work(argv[1], millrace::test::soak::trace(argv[2]), std::stoll(argv[3]));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
