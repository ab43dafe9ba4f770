#include <algorithm>
#include <functional>
#include <optional>
#include <string>

#include <fmt/core.h>

#include <millrace/detail/queue_counter.hpp>

#include "commands.hpp"
#include "io/log.hpp"
#include "run/backlog.hpp"
#include "run/failure_list.hpp"
#include "run/feeder.hpp"
#include "run/input_counter.hpp"
#include "run/input_queue.hpp"
#include "run/job_history.hpp"
#include "run/ordered_output.hpp"
#include "text.hpp"
#include "worker/work_log.hpp"
#include "worker/worker.hpp"

namespace millrace::cli {
namespace {

job_number number_of(const message& job) {
  return std::stoull(job.id);
}

/// A worker that is fed from the input, through a queue in memory.
///
/// Invariant: a success is recorded only after the job's output has been written.
///
/// Thread safety: as worker.
class input_worker {
 public:
  input_worker(const queue_access& access, const run_request& request, own_arguments arguments)
      : request_(request),
        longest_body_(access.options.max_message_size),
        input_(request.input.file),
        worker_(request.working, access, arguments),
        history_(request, worker_.command().arguments().uses(argument_template::value::seq)),
        backlog_(request.working.threads),
        queue_(longest_body_) {
    if (request.keep_order) {
      order_.emplace(worker_.console(), std::bind_front(&input_worker::complete, this));
    }
  }

  int run() {
    return worker_.run([this] { return run_jobs(); }, [] { return true; });
  }

 private:
  int run_jobs() {
    feeder reading({.input = input_,
                    .options = request_.input,
                    .longest_body = longest_body_,
                    .signals = worker_.signals(),
                    .arguments = worker_.command().arguments(),
                    .history = history_,
                    .unfinished = backlog_,
                    .order = order_ ? &*order_ : nullptr,
                    .jobs = queue_});
    const auto wind_up = [&] {
      feeder::outcome read = reading.finish();
      if (order_) {
        order_->close(worker_.stop());
      }
      failures_.log();
      return read;
    };
    try {
      worker_.consume(queue_, queue_counter_, hooks(reading));
    } catch (...) {
      wind_up();
      throw;
    }
    return conclude(reading, wind_up());
  }

  worker_hooks hooks(const feeder& reading) {
    worker_hooks made{
        .after_attempt =
            [this](const message& job, bool succeeded, const std::stop_token& /*stop*/) {
              if (succeeded) {
                finish(number_of(job), true);
              }
            },
        .on_failure = std::bind_front(&input_worker::note_failure, this),
        .total = [&] { return total(reading); },
        .outcomes_text =
            [&](const consumer_stats& stats) { return outcomes_text(reading, stats); }};
    if (order_) {
      made.take_output = [order = &*order_](const message& job, whole_output output,
                                            const std::stop_token& stop) {
        order->add(number_of(job), std::move(output), stop);
      };
      made.stop = order_->failed();
    }
    return made;
  }

  void note_failure(const message& job, const settlement& end) {
    failure_log_(job, end);
    if (end.outcome == verdict::dead_letter) {
      failures_.add(number_of(job), name_of(job) + ": " + first_line(end.reason));
      queue_.purge_dead();
      finish(number_of(job), false);
    }
  }

  void finish(job_number number, bool succeeded) {
    if (order_) {
      order_->finish(number, succeeded);
    } else {
      complete(number, succeeded);
    }
  }

  void complete(job_number number, bool succeeded) {
    if (const std::optional<backlog::entry> job = backlog_.find(number); job && succeeded) {
      history_.record_success(job->identity);
    }
    backlog_.remove(number);
  }

  // A quick retry may have succeeded by the time that the failure before it is reported.
  [[nodiscard]] std::string name_of(const message& job) const {
    const std::optional<backlog::entry> known = backlog_.find(number_of(job));
    return known ? fmt::format("{} {} ({})", unit_of(request_.input.division), known->line,
                               body_excerpt(job))
                 : fmt::format("job {} ({})", job.id, body_excerpt(job));
  }

  // Only the progress reporter calls it, so a run that is short or quiet counts nothing.
  std::optional<std::uint64_t> total(const feeder& reading) {
    if (reading.has_ended()) {
      return reading.queued();
    }
    if (!input_counter_ && input_.is_regular()) {
      input_counter_.emplace(input_, request_.input, longest_body_);
    }
    const std::optional<std::uint64_t> all =
        input_counter_ ? input_counter_->count() : std::nullopt;
    if (!all) {
      return std::nullopt;
    }
    const std::uint64_t passed_over = reading.done_before() + reading.duplicates();
    return std::max(*all - std::min(*all, passed_over), reading.queued());  // The file may grow.
  }

  static std::string outcomes_text(const feeder& reading, const consumer_stats& stats) {
    const auto unless_zero = [](std::uint64_t count, std::string_view what) {
      return count > 0 ? fmt::format(", {} {}", count, what) : "";
    };
    return fmt::format("{} done, {} failed{}{}{}{}", stats.done, stats.dead,
                       unless_zero(stats.retried, "retried"), rare_outcomes_text(stats),
                       unless_zero(reading.done_before(), "done before"),
                       unless_zero(reading.duplicates(), "left out for a repeated unique value"));
  }

  int conclude(const feeder& reading, const feeder::outcome& read) const {
    const bool is_stopped = worker_.stop().has_begun();
    if (!read.error.empty()) {
      log::error(read.error + (is_stopped ? "" : resume_text(read.last_line)));
    }
    if (is_stopped) {
      log::warn(fmt::format("stopped with {}{} unfinished; {}",
                            reading.has_ended() ? "" : "at least ", counted(backlog_.size(), "job"),
                            request_.state.empty() ? "a run with --state FILE can be resumed"
                                                   : "the same command resumes"));
      return exit_by_signal + worker_.stop().signal();
    }
    if (!read.error.empty()) {
      return exit_error;
    }
    return failures_.empty() ? exit_success : exit_failed_jobs;
  }

  [[nodiscard]] std::string resume_text(std::uint64_t last_line) const {
    if (last_line == 0) {
      return "; nothing has run";
    }
    return fmt::format(
        "; all through {} {} has run; resume with {}", unit_of(request_.input.division), last_line,
        request_.state.empty() ? fmt::format("--from-line {}", last_line + 1) : "the same command");
  }

  const run_request& request_;
  std::size_t longest_body_;
  input_file input_;
  worker worker_;
  job_history history_;
  backlog backlog_;
  input_queue queue_;
  detail::queue_counter queue_counter_{queue_};
  std::optional<ordered_output> order_;
  std::optional<input_counter> input_counter_;
  failure_log failure_log_{std::bind_front(&input_worker::name_of, this), ""};
  failure_list failures_;
};

}  // namespace

int run(const queue_access& access, const run_request& request, own_arguments arguments) {
  return input_worker(access, request, arguments).run();
}

}  // namespace millrace::cli
