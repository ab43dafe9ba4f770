// From evidence to a diagnosis. The questions come in order of how directly they can be measured:
// does the downstream say that it is busy, do tasks fail, do keys, rates or delays hold them back,
// is the CPU used up, are the threads, and if so, would more of them work or only wait?

#include "adaptive/verdict.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>

#include "adaptive/hold_verdict.hpp"
#include "adaptive/size_verdict.hpp"
#include "adaptive/supply_verdict.hpp"
#include "adaptive/wording.hpp"

namespace millrace::adaptive {
namespace {

diagnosis blame_cpu(const std::string& why) {
  return {bottleneck::cpu, 0, "The CPU is the limit: " + why + "."};
}

diagnosis blame_downstream(const std::string& why) {
  return {bottleneck::downstream, 0,
          "Something downstream is the limit, and more threads won't help: " + why + "."};
}

class inquiry {
 public:
  explicit inquiry(const evidence& seen) : seen_(seen), cpus_(static_cast<double>(seen.cpus)) {
    for (const spell& each : seen.spells) {
      all_ += each.load;
    }
  }

  [[nodiscard]] diagnosis conclude() const {
    if (is_backing_off()) {
      return blame_downstream(busy_answers_clause());
    }
    if (all_.length <= 0 || !has_enough_tasks()) {
      return cannot_tell("only " + count_of(all_.finished, "task") + " finished in " +
                         timespan(all_.length));
    }
    if (all_.is_failing()) {
      return ask_failures();
    }
    if (auto verdict = ask_what_holds_back()) {
      // More keys would find no CPU to run on.
      const bool cpu_comes_first = verdict->limit == bottleneck::key && cpus_used() >= 0.85 * cpus_;
      return cpu_comes_first ? blame_cpu(usage_clause()) : *verdict;
    }
    if (auto verdict = ask_cpu()) {
      return *verdict;
    }
    if (auto verdict = ask_producer()) {
      return *verdict;
    }
    if (computing() >= 0.8 && threads() < cpus_) {
      return blame_threads(busy_clause(all_) + " and computed for " + percent(computing()) +
                           " of it");
    }
    const std::optional<size_answer> compared = compare_sizes(seen_);
    return verdict_of(compared ? *compared : judge_one_size(seen_, all_));
  }

 private:
  [[nodiscard]] double threads() const { return all_.thread_time / all_.length; }
  [[nodiscard]] double cpus_used() const { return all_.cpu_time / all_.length; }
  [[nodiscard]] double blocked() const { return all_.blocked_time / all_.length; }
  [[nodiscard]] double busy_answers() const { return all_.outcomes.busy_answers; }
  [[nodiscard]] double computing() const {
    return all_.run_time > 0 ? std::min(1.0, all_.cpu_time / all_.run_time) : 0;
  }

  // A consumer holds back after a busy answer, for some 20 tasks' time if the next ones succeed.
  [[nodiscard]] bool is_backing_off() const {
    return busy_answers() >= 3 && (busy_answers() >= 0.1 * all_.finished ||
                                   20 * all_.mean_run_time() * busy_answers() >= 0.5 * all_.length);
  }

  [[nodiscard]] std::string busy_answers_clause() const {
    return "the consumer backed off after " + count_of(busy_answers(), "busy answer") + " in " +
           timespan(all_.length);
  }

  // Two tasks a thread, or a few while the threads plainly had nothing to do.
  [[nodiscard]] bool has_enough_tasks() const {
    const bool idle = all_.length >= 1 && all_.occupied_time < 0.25 * all_.thread_time;
    return all_.finished >= std::max(8.0, idle ? 0 : 2 * threads()) ||
           (idle && all_.occupied_time < 0.25 * all_.length);
  }

  [[nodiscard]] std::string usage_clause() const {
    return "tasks used " + rounded(cpus_used()) + " of " + count_of(cpus_, "CPU");
  }

  // Failures can pass for any other limit: they are quick, they use the CPU, and their retries are
  // not due. So only what shows their cause counts.
  [[nodiscard]] diagnosis ask_failures() const {
    const std::string failed = percent(all_.outcomes.failures / all_.finished) + " of tasks failed";
    if (const std::optional<size_answer> compared = compare_sizes(seen_)) {
      const bool is_telling =
          compared->limit == bottleneck::downstream ||
          (compared->limit == bottleneck::threads && all_.utilisation() >= kept_busy);
      return is_telling && cpus_used() < 0.7 * cpus_ ? verdict_of(*compared) : cannot_tell(failed);
    }
    const detail::time_sums& served = all_.outcomes.success_times;
    const double failure_time = all_.outcomes.failure_time / all_.outcomes.failures;
    if (served.total >= 0.5 * all_.length && all_.successes() <= 0.1 * all_.finished &&
        failure_time <= 0.05 * served.mean() && all_.utilisation() >= mostly_idle) {
      return blame_downstream("it served " + rounded(served.total / all_.length) +
                              " at a time, and " + failed + " at once");
    }
    return cannot_tell(failed + ", and only a run with fewer threads can show whether load is why");
  }

  [[nodiscard]] std::optional<diagnosis> ask_what_holds_back() const {
    const std::optional<diagnosis> in_queue = ask_queue_controls(all_);
    return in_queue ? in_queue : ask_holds(all_, seen_.latest);
  }

  [[nodiscard]] std::optional<diagnosis> ask_cpu() const {
    const std::string usage = usage_clause();
    const bool machine_is_full = seen_.idle_cpus && *seen_.idle_cpus < 0.1 * cpus_;
    const bool each_thread_has_a_cpu = computing() >= 0.8 && threads() < cpus_;
    const bool had_work = all_.utilisation() >= mostly_idle || all_.share_of(shortage::none) >= 0.6;
    // Not nearer to all, since a quota of 1.5 CPUs counts as 2.
    if (cpus_used() >= 0.7 * cpus_ && !each_thread_has_a_cpu && had_work) {
      return blame_cpu(usage + ", and " + busy_clause(all_));
    }
    // On a full machine, time off the CPU may be time in line for it.
    // A consumer with brief tasks takes the CPU itself, and that is the queue's cost.
    if (!machine_is_full || !had_work ||
        (all_.utilisation() < mostly_idle && cpus_used() < 0.25 * cpus_)) {
      return std::nullopt;
    }
    const double wanting_cpu = computing() * (1 + seen_.cpu_contention.value_or(0));
    if (wanting_cpu >= 0.6 || computing() >= 0.25 || cpus_used() >= 0.25 * cpus_) {
      return blame_cpu(usage + ", and other work took the rest");
    }
    if (computing() >= 0.05 || cpus_used() >= 0.1 * cpus_) {
      return cannot_tell(usage + " on a machine with none idle, so they may have waited for one");
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<diagnosis> ask_producer() const {
    const double busy = all_.utilisation();
    const bool work_waited = blocked() >= 0.1 || all_.queue_time >= 0.5 * all_.length ||
                             all_.unserved >= 0.05 * all_.finished ||
                             (all_.has_consumer() && all_.share_of(shortage::empty) < 0.4);
    if (busy < kept_busy && busy_answers() == 0) {
      if (auto verdict = ask_supply(all_)) {
        return verdict;
      }
    }
    if (work_waited && all_.finished > 0 && all_.mean_run_time() < 5e-6) {
      return cannot_tell("tasks take " + timespan(all_.mean_run_time()) +
                         ", too little beside the cost of handing them over");
    }
    if (busy >= (work_waited ? kept_busy : 0.9)) {
      return std::nullopt;
    }
    if (work_waited) {
      if (blocked() >= 0.1 && seen_.latest.byte_budget != unbounded) {
        return cannot_tell("submitters waited while " + busy_clause(all_) +
                           ", which the byte budget may explain");
      }
      if (busy >= mostly_idle) {
        return cannot_tell(busy_clause(all_) +
                           ", with work waiting at some times and none at others");
      }
    }
    if (busy_answers() > 0) {
      return cannot_tell(busy_clause(all_) + ", but " + busy_answers_clause());
    }
    return diagnosis{bottleneck::producer, 0,
                     "The producer is the limit: " + busy_clause(all_) + ", at " +
                         count_of(all_.throughput(), "task") + " a second."};
  }

  [[nodiscard]] diagnosis verdict_of(const size_answer& answer) const {
    if (answer.limit == bottleneck::threads) {
      return blame_threads(answer.why, static_cast<double>(answer.largest_tried));
    }
    return answer.limit == bottleneck::downstream
               ? blame_downstream(answer.why)
               : cannot_tell(busy_clause(all_) + ", and " + answer.why);
  }

  // Enough threads for the demand, as far as the CPUs, the keys and the rates can use them. A
  // producer that is held back hides its demand, and nothing is known of a downstream far past the
  // load that it has seen.
  [[nodiscard]] diagnosis blame_threads(const std::string& why, double largest_tried = 0) const {
    const double known = std::max(std::round(threads()), largest_tried);
    const double demand =
        (1 + std::max(0.0, all_.unserved / all_.finished)) / std::max(1 - blocked(), 1e-3);
    const double for_demand = demand > 1.1 ? demand * all_.run_time / all_.length : HUGE_VAL;
    const double for_cpus = computing() > 0 ? cpus_ / computing() : HUGE_VAL;
    double wanted = std::max(known + 1, std::round(std::min(for_demand, for_cpus)));
    if (const auto most = thread_ceiling(all_, seen_.latest)) {
      if (most->threads <= std::round(threads())) {
        return most->once_reached;
      }
      wanted = std::min(wanted, most->threads);
    }
    const double suggested = std::min(wanted, 4 * known);
    return {bottleneck::threads, static_cast<std::size_t>(suggested),
            "The threads are the limit, and about " + whole(suggested) +
                (wanted > suggested ? " or more" : "") + " would do: " + why + "."};
  }

  const evidence& seen_;
  double cpus_;
  period all_;
};

}  // namespace

diagnosis diagnose(const evidence& seen) {
  return inquiry(seen).conclude();
}

}  // namespace millrace::adaptive
