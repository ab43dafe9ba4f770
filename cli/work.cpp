#include <chrono>
#include <memory>
#include <stop_token>

#include <fmt/core.h>

#include <millrace/detail/queue_counter.hpp>

#include "commands.hpp"
#include "io/log.hpp"
#include "password.hpp"
#include "text.hpp"
#include "worker/work_log.hpp"
#include "worker/worker.hpp"

namespace millrace::cli {
namespace {

constexpr std::chrono::milliseconds time_for_the_last_count{750};

bool is_cancelled(queue& source, const message& job) {
  try {
    return source.admin().show(job.id).cancelled;
  } catch (const queue_error&) {
    return false;  // It can't cancel, or it has failed, which the consumer reports.
  }
}

/// A worker on a durable queue.
///
/// Thread safety: as worker.
class queue_worker {
 public:
  queue_worker(const queue_access& access, const work_request& request, own_arguments arguments)
      : request_(request),
        queue_name_(without_password(access.address)),
        worker_(request, access, arguments),
        source_(request.consuming.until_empty ? access.open_expecting_messages() : access.open()) {}

  int run() {
    return worker_.run([this] { return conclude(worker_.consume(*source_, counter_, hooks())); },
                       [this] { return close_queue(); });
  }

 private:
  worker_hooks hooks() {
    return {.on_start = [this] { log_start(); },
            .after_attempt = [this](const message& job, bool /*succeeded*/,
                                    const std::stop_token& stop) { log_if_cancelled(job, stop); },
            .on_failure = failure_log(message_name, "; it is now a dead letter"),
            .outcomes_text = deliveries_text};
  }

  void log_start() const {
    log::info(fmt::format("working on {} with up to {} at once{}", queue_name_,
                          counted(request_.threads, "job"),
                          request_.rate.starts ? ", at " + rate_text(request_.rate) : ""));
  }

  // A worker that fails interrupts its jobs too, so only the queue knows. It is not asked during a
  // stop, which nothing may delay.
  void log_if_cancelled(const message& job, const std::stop_token& stop) {
    if (stop.stop_requested() && !is_stopping() && is_cancelled(*source_, job)) {
      log::info(message_name(job) + " was cancelled, and its job has ended");
    }
  }

  // False if a count is stuck in it. After a stop, the last count has had its time already.
  bool close_queue() {
    if (!counter_.wait_until_idle(is_stopping() ? interval() : time_for_the_last_count)) {
      return false;
    }
    source_.reset();
    return true;
  }

  int conclude(const consumer_stats& stats) {
    // A stop exits 0, so under --quiet nothing else would show that a batch is unfinished.
    if (is_stopping() && (request_.consuming.until_empty || !log::is_quiet())) {
      const auto say = request_.consuming.until_empty ? log::warn : log::info;
      say("stopped; " + remaining_text(counter_.read(time_for_the_last_count).counts));
    }
    if (stats.dead == 0) {
      return exit_success;
    }
    log::warn(fmt::format("made {}; see: millrace dead list {}", counted(stats.dead, "dead letter"),
                          queue_name_));
    return exit_failed_jobs;
  }

  [[nodiscard]] bool is_stopping() const { return worker_.stop().has_begun(); }

  const work_request& request_;
  std::string queue_name_;
  worker worker_;
  std::unique_ptr<queue> source_;
  detail::queue_counter counter_{*source_};
};

}  // namespace

int work(const queue_access& access, const work_request& request, own_arguments arguments) {
  return queue_worker(access, request, arguments).run();
}

}  // namespace millrace::cli
