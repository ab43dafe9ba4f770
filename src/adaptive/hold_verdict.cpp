// The verdicts on what holds tasks back however many threads there are: keys, rates and time.

#include "adaptive/hold_verdict.hpp"

#include <cmath>
#include <string>

#include "adaptive/wording.hpp"

namespace millrace::adaptive {
namespace {

class hold_inquiry {
 public:
  hold_inquiry(const period& load, const pool_stats& latest)
      : load_(load), held_(load.held), latest_(latest) {}

  [[nodiscard]] std::optional<diagnosis> conclude() const {
    // A producer that paces itself just under a rate leaves nothing waiting.
    const bool wanted_more = kept_work_out() || mean(held_.behind_rate + held_.behind_key) >= 0.5 ||
                             threads_were_busy() || load_.share_of(shortage::none) >= 0.5;
    if (load_.is_at_pool_rate() && wanted_more) {
      return blame_pool_rate();
    }
    if (is_at_key_rates() && wanted_more) {
      return blame_key_rate();
    }
    // Under any rate a task or two wait now and then for their start.
    if (mostly(held_.by_rate) && !threads_were_busy() &&
        held_.behind_rate >= 0.25 * load_.occupied_time &&
        is_backlog(held_.behind_rate + held_.behind_key)) {
      return blame_rate_not_reached();
    }
    if (mostly(held_.by_key) && is_backlog(held_.behind_key)) {
      return blame_keys();
    }
    return mostly(held_.by_time) ? ask_time() : std::nullopt;
  }

  [[nodiscard]] std::optional<ceiling> lowest_ceiling() const {
    std::optional<ceiling> lowest;
    const auto consider = [&](double threads, const diagnosis& verdict) {
      if (!lowest || threads < lowest->threads) {
        lowest = {threads, verdict};
      }
    };
    // By Little's law. A thread that would be idle nine tenths of the time is not counted.
    const auto threads_for = [&](double rate) {
      return std::ceil((rate * load_.mean_run_time()) - 0.1);
    };
    if (held_.pool_starts > 0) {
      consider(threads_for(mean(held_.pool_starts)), blame_pool_rate());
    }
    if (const auto allowed = key_rates()) {
      consider(threads_for(*allowed), blame_key_rate());
    }
    if (mostly(held_.backed_up)) {
      consider(std::round(held_.side_by_side / held_.backed_up), blame_keys());
    }
    return lowest;
  }

 private:
  [[nodiscard]] double mean(double sum) const { return sum / load_.length; }
  [[nodiscard]] bool mostly(double time) const { return mean(time) >= 0.5; }
  [[nodiscard]] bool threads_were_busy() const { return load_.utilisation() >= kept_busy; }

  [[nodiscard]] bool kept_work_out() const {
    return mean(load_.blocked_time) >= 0.1 || load_.unserved > 0.05 * load_.finished;
  }

  // Unlike the chance meetings of tasks in a pool that keeps up with its producer.
  [[nodiscard]] bool is_backlog(double waiting) const {
    return kept_work_out() || waiting >= load_.occupied_time;
  }

  // What the keys may start in a second together, unless tasks with no key plainly add to it.
  [[nodiscard]] std::optional<double> key_rates() const {
    if (held_.key_starts <= 0 || !mostly(held_.backed_up)) {
      return std::nullopt;
    }
    const double allowed = held_.key_starts / held_.backed_up;
    const auto concurrency = static_cast<double>(latest_.per_key.concurrency.value_or(1));
    const bool all_have_keys = held_.side_by_side <= (held_.keys * concurrency) + held_.backed_up &&
                               load_.start_rate() <= past_a_rate * allowed;
    return all_have_keys ? std::optional(allowed) : std::nullopt;
  }

  [[nodiscard]] bool is_at_key_rates() const {
    const auto allowed = key_rates();
    return allowed && load_.start_rate() >= near_a_rate * *allowed;
  }

  [[nodiscard]] std::string started_clause() const {
    return count_of(load_.start_rate(), "task") + " started each second";
  }

  static std::string describe(const rate_limit& rate) {
    return std::to_string(rate.starts.value_or(0)) + " in " +
           timespan(to_seconds(rate.per.length()));
  }

  static diagnosis blame_rate(const std::string& why, const std::string& advice) {
    return {bottleneck::rate, 0,
            "A rate is the limit, and more threads won't help: " + why + ". " + advice + "."};
  }

  [[nodiscard]] diagnosis blame_pool_rate() const {
    return blame_rate(started_clause() + ", and the pool may start " + describe(latest_.rate),
                      "Raise rate, if what it protects can take more");
  }

  [[nodiscard]] diagnosis blame_key_rate() const {
    return blame_rate(
        started_clause() + ", and each key may start " + describe(latest_.per_key.rate),
        "Raise per_key.rate, or spread the work over more keys");
  }

  // Either only some of the keys are at their rate, or starts are lost for want of a burst.
  [[nodiscard]] diagnosis blame_rate_not_reached() const {
    const bool for_keys = starts_a_second(latest_.per_key.rate).has_value();
    const std::string why = count_of(mean(held_.behind_rate), "task") +
                            " waited for a start beside idle threads, and " + started_clause();
    const std::string of_pool = "the pool may start " + describe(latest_.rate) + " and " +
                                std::to_string(latest_.rate.burst) + " at once";
    const std::string of_keys = "each key may start " + describe(latest_.per_key.rate);
    if (!for_keys) {
      return blame_rate(why + ", though " + of_pool,
                        "Raise rate.burst, so that the starts missed in a pause are made up");
    }
    return held_.pool_starts > 0
               ? blame_rate(why + ", where " + of_keys + ", and " + of_pool,
                            "Raise per_key.rate, or else rate.burst")
               : blame_rate(why + ", where " + of_keys,
                            "Raise per_key.rate, or spread the work over more keys");
  }

  [[nodiscard]] diagnosis blame_keys() const {
    const std::string why = "The keys are the limit, and more threads won't help: with " +
                            count_of(held_.keys / held_.backed_up, "key") + " in the pool, " +
                            count_of(held_.side_by_side / held_.backed_up, "task") +
                            " could run at once";
    if (mean(held_.behind_key) < 0.5) {
      return {bottleneck::key, 0,
              why + ", and more were kept out because their key was full. Raise per_key.places, " +
                  "or spread the work over more keys."};
    }
    const bool one_key_may_fill_it =
        kept_work_out() && latest_.per_key.places.value_or(unbounded) == unbounded;
    return {bottleneck::key, 0,
            why + ", and " + rounded(mean(held_.behind_key)) +
                " waited behind them. Spread the work over more keys, or raise " +
                "per_key.concurrency if its order does not matter." +
                (one_key_may_fill_it ? " Set per_key.places if one key crowds out the rest." : "")};
  }

  [[nodiscard]] std::optional<diagnosis> ask_time() const {
    const double delayed = mean(held_.delayed);
    const std::string why =
        "Time is the limit, and more threads won't help: " + count_of(delayed, "task") +
        " waited to come due, while " + rounded(mean(load_.occupied_time)) + " ran";
    if (kept_work_out() && 2 * delayed >= static_cast<double>(latest_.places)) {
      return diagnosis{bottleneck::time, 0,
                       why + ", and others found no place. Raise queue_capacity, or shorten the " +
                           "tasks' delay."};
    }
    // A few timers beside other work say nothing about it.
    if (delayed > 2 * mean(load_.thread_time) && delayed >= load_.throughput()) {
      return diagnosis{bottleneck::time, 0, why + ". Only a shorter delay starts them sooner."};
    }
    return std::nullopt;
  }

  const period& load_;
  const holds& held_;
  const pool_stats& latest_;
};

}  // namespace

std::optional<diagnosis> ask_holds(const period& load, const pool_stats& latest) {
  return hold_inquiry(load, latest).conclude();
}

std::optional<ceiling> thread_ceiling(const period& load, const pool_stats& latest) {
  return hold_inquiry(load, latest).lowest_ceiling();
}

}  // namespace millrace::adaptive
