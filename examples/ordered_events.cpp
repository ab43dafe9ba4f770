// Sends the events of many customers to a service that wants each customer's in order, and allows
// only so many calls a second. No worker sleeps for either, and the backlog stays bounded.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include <millrace/thread_pool.hpp>

using namespace std::chrono_literals;
using std::chrono::steady_clock;

namespace {

constexpr int customers = 40;
constexpr int events_each = 10;
constexpr int calls_a_second = 400;
constexpr int calls_at_once = 12;

// Counts the calls that a real service would refuse.
class service {
 public:
  void call(const std::string& customer, int event) {
    check_rate();
    std::this_thread::sleep_for(1ms * (1 + (event * 7 % 10)));  // A later call could overtake.
    const std::scoped_lock lock(mutex_);
    out_of_order_ += event == received_[customer]++ ? 0 : 1;
    ++calls_;
  }

  bool report(std::chrono::duration<double> elapsed) {
    const std::scoped_lock lock(mutex_);
    std::printf(
        "%d events of %zu customers in %.2f s, at %.0f a second of the %d allowed: "
        "%d out of order, %d over the rate\n",
        calls_, received_.size(), elapsed.count(), calls_ / elapsed.count(), calls_a_second,
        out_of_order_, over_the_rate_);
    return out_of_order_ == 0 && over_the_rate_ == 0;
  }

 private:
  void check_rate() {
    const std::scoped_lock lock(mutex_);
    const auto now = steady_clock::now();
    const std::chrono::duration<double> pause = now - last_call_;
    last_call_ = now;
    allowance_ = std::min<double>(allowance_ + (pause.count() * calls_a_second), calls_at_once);
    if (allowance_ >= 1) {
      --allowance_;
    } else {
      ++over_the_rate_;
    }
  }

  std::mutex mutex_;  // Guards the rest.
  std::map<std::string, int> received_;
  steady_clock::time_point last_call_ = steady_clock::now();
  double allowance_ = calls_at_once;
  int calls_ = 0;
  int out_of_order_ = 0;
  int over_the_rate_ = 0;
};

}  // namespace

int main() {
  // The pool paces starts, and the service sees arrivals. Each thread may be held up between the
  // two, and all then arrive together, so the burst leaves room for one call from each.
  constexpr int threads = 8;
  service partner;
  millrace::thread_pool pool(
      {.max_threads = threads,
       .queue_capacity = 100,
       .rate = {.starts = calls_a_second, .per = 1s, .burst = calls_at_once - threads}});

  const auto start = steady_clock::now();
  for (int number = 0; number < customers; ++number) {
    const std::string customer = "customer-" + std::to_string(number);
    for (int event = 0; event < events_each; ++event) {
      pool.post([&partner, customer, event] { partner.call(customer, event); }, {.key = customer});
    }
  }
  pool.wait_idle();
  return partner.report(steady_clock::now() - start) ? 0 : 1;
}
