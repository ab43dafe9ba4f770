// From evidence to a diagnosis. The questions come in order of how directly they can be measured:
// does the downstream say that it is busy, do keys, rates or delays hold tasks back, is the CPU
// used up, are the threads, and if so, would more of them work or only wait?

#include "adaptive/verdict.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <ranges>
#include <string>
#include <utility>

#include "adaptive/hold_verdict.hpp"
#include "adaptive/wording.hpp"

namespace millrace::adaptive {
namespace {

diagnosis cannot_tell(const std::string& why) {
  return {bottleneck::unknown, 0, "Can't tell what the limit is: " + why + "."};
}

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
    if (auto verdict = ask_holds(all_, seen_.latest)) {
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
      return blame_threads(busy_clause() + " and computed for " + percent(computing()) + " of it");
    }
    if (auto verdict = compare_sizes()) {
      return *verdict;
    }
    return compare_with_quickest();
  }

 private:
  [[nodiscard]] double threads() const { return all_.thread_time / all_.length; }
  [[nodiscard]] double cpus_used() const { return all_.cpu_time / all_.length; }
  [[nodiscard]] double blocked() const { return all_.blocked_time / all_.length; }
  [[nodiscard]] double computing() const {
    return all_.run_time > 0 ? std::min(1.0, all_.cpu_time / all_.run_time) : 0;
  }

  // A consumer holds back after a busy answer, for some 20 tasks' time if the next ones succeed.
  [[nodiscard]] bool is_backing_off() const {
    return all_.busy_answers >= 3 &&
           (all_.busy_answers >= 0.1 * all_.finished ||
            20 * all_.mean_run_time() * all_.busy_answers >= 0.5 * all_.length);
  }

  [[nodiscard]] std::string busy_answers_clause() const {
    return "the consumer backed off after " + count_of(all_.busy_answers, "busy answer") + " in " +
           timespan(all_.length);
  }

  // Two tasks a thread, or a few while the threads plainly had nothing to do.
  [[nodiscard]] bool has_enough_tasks() const {
    const bool idle = all_.length >= 1 && all_.occupied_time < 0.25 * all_.thread_time;
    return all_.finished >= std::max(8.0, idle ? 0 : 2 * threads()) ||
           (idle && all_.occupied_time < 0.25 * all_.length);
  }

  [[nodiscard]] std::string busy_clause() const {
    const std::string subject = count_of(std::round(threads()), "thread");
    return subject + (subject.ends_with('s') ? " were" : " was") + " busy " +
           percent(all_.utilisation()) + " of the time";
  }

  [[nodiscard]] std::string usage_clause() const {
    return "tasks used " + rounded(cpus_used()) + " of " + count_of(cpus_, "CPU");
  }

  [[nodiscard]] std::optional<diagnosis> ask_cpu() const {
    const std::string usage = usage_clause();
    const bool machine_is_full = seen_.idle_cpus && *seen_.idle_cpus < 0.1 * cpus_;
    const bool each_thread_has_a_cpu = computing() >= 0.8 && threads() < cpus_;
    // Not nearer to all, since a quota of 1.5 CPUs counts as 2.
    if (cpus_used() >= 0.7 * cpus_ && !each_thread_has_a_cpu && all_.utilisation() >= mostly_idle) {
      return blame_cpu(usage + ", and " + busy_clause());
    }
    // On a full machine, time off the CPU may be time in line for it.
    if (!machine_is_full || all_.utilisation() < mostly_idle) {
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
                             all_.unserved >= 0.05 * all_.finished;
    if (work_waited && all_.finished > 0 && all_.mean_run_time() < 5e-6) {
      return cannot_tell("tasks take " + timespan(all_.mean_run_time()) +
                         ", too little beside the cost of handing them over");
    }
    if (busy >= (work_waited ? kept_busy : 0.9)) {
      return std::nullopt;
    }
    if (work_waited) {
      if (blocked() >= 0.1 && seen_.latest.byte_budget != unbounded) {
        return cannot_tell("submitters waited while " + busy_clause() +
                           ", which the byte budget may explain");
      }
      if (busy >= mostly_idle) {
        return cannot_tell(busy_clause() + ", with work waiting at some times and none at others");
      }
    }
    if (all_.busy_answers > 0) {
      return cannot_tell(busy_clause() + ", but " + busy_answers_clause());
    }
    return diagnosis{bottleneck::producer, 0,
                     "The producer is the limit: " + busy_clause() + ", at " +
                         count_of(all_.throughput(), "task") + " a second."};
  }

  // The standard deviation of run times over their mean, were they log-normal.
  [[nodiscard]] double spread() const {
    const time_summary& times = seen_.latest.run_time;
    const double sigma = std::log(to_seconds(times.p90) / to_seconds(times.p50)) / 1.28;
    return std::clamp(std::sqrt(std::expm1(sigma * sigma)), 0.1, 3.0);
  }

  // The last few sizes at which the threads were kept busy. Older ones may be of another workload.
  [[nodiscard]] std::map<std::size_t, period> recent_sizes() const {
    constexpr int most_changes = 12;
    std::map<std::size_t, period> sizes;
    int changes = 0;
    for (const spell& each : std::views::reverse(seen_.spells)) {
      if (each.size != 0) {
        sizes[each.size] += each.load;
      } else if (++changes > most_changes) {
        break;
      }
    }
    std::erase_if(sizes, [](const auto& entry) {
      const auto& [size, load] = entry;
      return load.utilisation() < kept_busy || load.finished < 3 * static_cast<double>(size);
    });
    return sizes;
  }

  // Starts from the size above the usual one, if there was one, and widens the gap until it tells.
  [[nodiscard]] std::optional<diagnosis> compare_sizes() const {
    const auto sizes = recent_sizes();
    if (sizes.size() < 2) {
      return std::nullopt;
    }
    const auto usual =
        std::ranges::max_element(sizes, {}, [](const auto& entry) { return entry.second.length; });
    for (auto larger = std::next(usual); larger != sizes.end(); ++larger) {
      if (auto verdict = compare(*usual, *larger)) {
        return verdict;
      }
    }
    if (std::next(usual) == sizes.end()) {
      for (auto smaller = std::make_reverse_iterator(usual); smaller != sizes.rend(); ++smaller) {
        if (auto verdict = compare(*smaller, *usual)) {
          return verdict;
        }
      }
    }
    return cannot_tell(busy_clause() +
                       ", and the difference that other numbers of threads made is not clear");
  }

  using sized = std::pair<const std::size_t, period>;

  // By Little's law, what added threads don't add to throughput they add to the time of each task.
  [[nodiscard]] std::optional<diagnosis> compare(const sized& few, const sized& many) const {
    const double growth =
        std::log(static_cast<double>(many.first) / static_cast<double>(few.first));
    const double slowdown = std::log(many.second.mean_run_time() / few.second.mean_run_time());
    const double doubt =
        2 * spread() * std::sqrt((1 / few.second.finished) + (1 / many.second.finished));
    const std::string why =
        "going from " + std::to_string(few.first) + " to " + std::to_string(many.first) +
        " threads took throughput from " + rounded(few.second.throughput()) + " to " +
        rounded(many.second.throughput()) + " tasks a second, and a task from " +
        timespan(few.second.mean_run_time()) + " to " + timespan(many.second.mean_run_time());
    if (slowdown - doubt > std::min(growth / 2, std::log(1.5))) {
      return blame_downstream(why);
    }
    if (slowdown + doubt < std::min(growth / 2, std::log(1.3))) {
      return blame_threads(why, static_cast<double>(many.first));
    }
    return std::nullopt;
  }

  // At one size, the only glimpse of an unloaded downstream is what the first tasks met.
  [[nodiscard]] diagnosis compare_with_quickest() const {
    const time_summary& times = seen_.latest.run_time;
    const double quickest = to_seconds(times.min);
    const double mean = all_.mean_run_time();
    if (mean <= 1.3 * quickest) {
      return blame_threads(busy_clause() + ", and tasks took " + timespan(mean) + " against " +
                           timespan(quickest) + " at best, so they don't queue for anything");
    }
    // A line makes all but the first tasks slow alike, and at most by the number standing in it.
    const bool alike = to_seconds(times.p90) <= 1.3 * mean && to_seconds(times.p50) <= 1.15 * mean;
    const bool first_were_quickest =
        seen_.quickest_at_start > 0 && seen_.quickest_at_start <= 1.15 * quickest;
    if (alike && first_were_quickest && mean >= 1.75 * quickest &&
        mean <= 1.25 * threads() * quickest) {
      return blame_downstream("the first tasks took " + timespan(quickest) + ", but with " +
                              whole(threads()) + " at once they take a steady " + timespan(mean));
    }
    return cannot_tell(busy_clause() + " with tasks that mostly wait, and only a run with " +
                       "another number of threads can show whether they wait for each other");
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
