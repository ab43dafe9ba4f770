#include "handlers/handler_pool.hpp"

#include <future>
#include <system_error>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "io/log.hpp"
#include "io/waiting.hpp"
#include "jobs/job_report.hpp"
#include "queues/backoff.hpp"
#include "text.hpp"

namespace millrace::cli {
namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

constexpr auto least_time_to_exit = 300ms;
constexpr auto stop_check_period = 20ms;
constexpr detail::backoff restart_delay{.first = 50ms, .longest = 2s};

}  // namespace

handler_pool::loan::loan(handler_pool& from) : pool_(from) {
  const std::scoped_lock lock(pool_.mutex_);
  if (pool_.idle_.empty()) {
    borrowed_.emplace_back();
  } else {
    borrowed_.splice(borrowed_.end(), pool_.idle_, pool_.idle_.begin());
  }
}

handler_pool::loan::~loan() {
  const std::scoped_lock lock(pool_.mutex_);
  pool_.idle_.splice(slot().handler ? pool_.idle_.begin() : pool_.idle_.end(), borrowed_);
}

handler_pool::handler_pool(const job_command& command, launcher& starter, console_writer& console,
                           job_limits limits, const staged_stop& stop)
    : command_(command),
      launcher_(starter),
      console_(console),
      limits_(limits),
      stop_(stop),
      daemons_(starter.spare_files()),
      tending_([this](const std::stop_token& done) {
        while (sleep_unless_stopped(done, launcher::reaping_period)) {
          launcher_.reap_orphans();
          tend_idle();
        }
      }) {}

handler_pool::~handler_pool() {
  tending_ = {};
  std::stop_source hurry;
  std::vector<std::future<void>> endings;
  for (handler_slot& slot : idle_) {
    if (slot.handler) {
      // Side by side, unless no thread can be had.
      endings.push_back(std::async(std::launch::async | std::launch::deferred,
                                   [&] { end_for_good(slot, hurry.get_token()); }));
    }
  }
  const auto soonest = clock::now() + least_time_to_exit;
  for (const std::future<void>& each : endings) {
    while (each.wait_for(stop_check_period) == std::future_status::timeout) {
      if (stop_.is_out_of_time() && clock::now() >= soonest) {
        hurry.request_stop();
      }
    }
    each.wait();
  }
}

void handler_pool::start(handler_slot& slot, const std::stop_token& stop) {
  const interval delay = slot.failures > 0 ? restart_delay.after(slot.failures) : interval();
  if (sleep_unless_stopped(stop, delay.after(slot.failed_at) - clock::now())) {
    slot.handler = parent_
                       .submit([this] {
                         return std::make_unique<handler_process>(command_, launcher_, console_);
                       })
                       .get();
  }
}

job_outcome handler_pool::end(handler_slot& slot, interval patience, const std::stop_token& stop) {
  const std::unique_ptr<handler_process> leaving = std::move(slot.handler);
  slot.has_answered = false;
  return leaving->end(patience, limits_, daemons_, stop);
}

void handler_pool::tend_idle() {
  const std::scoped_lock lock(mutex_);
  for (const handler_slot& slot : idle_) {
    try {
      if (slot.handler) {
        slot.handler->tend();
      }
    } catch (const std::system_error& error) {
      log::warn(error.what());
    }
  }
}

void handler_pool::end_for_good(handler_slot& slot, const std::stop_token& stop) {
  const job_outcome ended = end(slot, limits_.linger, stop);
  if (ended.timed_out) {
    log::warn(
        fmt::format("ended a handler that was still running {} after the end of its input "
                    "(see --linger)",
                    duration_text(limits_.linger)));
  } else if (ended.status != 0) {
    log::warn("a handler that had no message ended: " + status_text(ended.status));
  }
}

}  // namespace millrace::cli
