#include "adaptive/size_verdict.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include "adaptive/failure_watch.hpp"
#include "adaptive/noise.hpp"
#include "adaptive/wording.hpp"

namespace millrace::adaptive {
namespace {

using sized = std::pair<const std::size_t, period>;

std::string going_clause(std::size_t few, std::size_t many, double before, double after) {
  return "going from " + std::to_string(few) + " to " + std::to_string(many) +
         " threads took throughput from " + rounded(before) + " to " + rounded(after) +
         " successes a second";
}

std::string failing_clause(std::size_t few, std::size_t many) {
  return "more tasks failed with " + std::to_string(many) + " threads than with " +
         std::to_string(few);
}

size_answer quote(const detail::size_finding& found) {
  using enum detail::size_finding::kind;
  const std::string why =
      going_clause(found.few, found.many, found.rate_of_few, found.rate_of_many);
  switch (found.shown) {
    case more_would_help:
      return {bottleneck::threads, why, found.many};
    case more_only_wait:
      return {bottleneck::downstream, why};
    case more_only_fail:
      return {bottleneck::downstream, failing_clause(found.few, found.many)};
    case nothing_yet:
      break;
  }
  return {.why = "the search for the number of threads has not settled"};
}

// Of the mean time of a success. Both must have some.
estimate slowdown(const period& from, const period& to) {
  const detail::time_sums& before = from.outcomes.success_times;
  const detail::time_sums& after = to.outcomes.success_times;
  // A queue evens times out, and leaves their mean as uncertain as it was.
  const double spread = std::max({before.relative_variance(), after.relative_variance(), 0.01});
  return {std::log(after.mean() / before.mean()),
          std::sqrt(spread * ((1 / before.count) + (1 / after.count)))};
}

bool has_times(const period& load) {
  return load.outcomes.success_times.count >= 1;
}

// Whether tasks changed by themselves, which a comparison with another size would put down to that.
// The first spell is left out, since it has tasks that began at the size before.
bool has_drifted(std::span<const period> spells) {
  period halves[2];
  for (std::size_t index = 1; index < spells.size(); ++index) {
    halves[2 * index > spells.size() ? 1 : 0] += spells[index];
  }
  if (!has_times(halves[0]) || !has_times(halves[1])) {
    return false;
  }
  const estimate change = slowdown(halves[0], halves[1]);
  return std::abs(change.value) > 0.1 + (2.5 * change.error);
}

struct recent_sizes {
  std::map<std::size_t, period> loads;
  bool has_drifted = false;
};

// The last few sizes that had enough work. Older ones may be of another workload.
recent_sizes recent_sizes_of(const evidence& seen) {
  constexpr int most_changes = 12;
  std::map<std::size_t, std::vector<period>> spells;
  int changes = 0;
  for (const spell& each : std::views::reverse(seen.spells)) {
    if (each.size != 0) {
      spells[each.size].insert(spells[each.size].begin(), each.load);
    } else if (++changes > most_changes) {
      break;
    }
  }
  recent_sizes found;
  for (const auto& [size, parts] : spells) {
    period load;
    std::ranges::for_each(parts, [&](const period& part) { load += part; });
    if ((load.utilisation() >= kept_busy || load.is_failing()) &&
        load.finished >= 3 * static_cast<double>(size)) {
      found.loads[size] = load;
      found.has_drifted = found.has_drifted || has_drifted(parts);
    }
  }
  return found;
}

bool fails_more(const period& few, const period& many) {
  failure_watch usual;
  usual.start_from({few.successes(), few.outcomes.failures});
  return usual.surprise({many.successes(), many.outcomes.failures}, 0.1) >= 7;
}

// By Little's law, what added threads don't add to throughput they add to the time of each task.
std::optional<size_answer> compare(const sized& few, const sized& many) {
  const auto rate = [](const sized& at) { return at.second.successes() / at.second.length; };
  const double growth = std::log(static_cast<double>(many.first) / static_cast<double>(few.first));
  if (fails_more(few.second, many.second)) {
    return size_answer{bottleneck::downstream, failing_clause(few.first, many.first)};
  }
  if (!has_times(few.second) || !has_times(many.second)) {
    return std::nullopt;
  }
  const estimate slower = slowdown(few.second, many.second);
  const std::string why = going_clause(few.first, many.first, rate(few), rate(many)) +
                          ", and a task from " +
                          timespan(few.second.outcomes.success_times.mean()) + " to " +
                          timespan(many.second.outcomes.success_times.mean());
  if (slower.at_least(2.5) > std::min(growth / 2, std::log(1.5))) {
    return size_answer{bottleneck::downstream, why};
  }
  // Any more of a slowdown, and the limit may lie between the two sizes.
  const bool kept_pace = std::log(rate(many) / rate(few)) + (3 * slower.error) > growth - 0.1;
  if (slower.at_most(2) < std::min(growth / 2, std::log(1.2)) && kept_pace) {
    return size_answer{bottleneck::threads, why, many.first};
  }
  return std::nullopt;
}

// Tasks that start together and stand in one line end in steps: a few at once, as many again after
// twice as long, and so on. Tasks that merely began small make one step, and then the rest.
bool ended_in_steps(std::span<const double> first, double mean) {
  const double quickest = first.front();
  const auto on_first_step =
      std::ranges::count_if(first, [&](double time) { return time < 1.3 * quickest; });
  const auto on_the_way = std::ranges::count_if(
      first, [&](double time) { return time > 1.7 * quickest && time < 0.85 * mean; });
  const double could_end = static_cast<double>(first.size()) * quickest / mean;
  return on_the_way >= on_first_step && first.back() >= std::max(0.6 * mean, 2.5 * quickest) &&
         static_cast<double>(on_first_step) >= 0.7 * could_end;
}

// The first tasks to start find the downstream empty. If it can't serve them all at once, the
// quicker half of them stands out from the quicker half of later tasks.
bool began_as_usual(std::span<const double> first, const detail::time_sums& usual) {
  std::vector<double> sorted(first.begin(), first.end());
  std::ranges::sort(sorted);
  detail::time_sums quicker;
  for (const double time : std::span(sorted).first((sorted.size() + 1) / 2)) {
    quicker.add(detail::time_sums::of(time, 1));
  }
  const double spread = std::sqrt(usual.log_variance());
  const double expected = usual.mean_log() - (0.8 * spread);
  return spread / std::sqrt(quicker.count) <= 0.13 && spread <= 0.4 &&
         std::abs(quicker.mean_log() - expected) <= 0.12;
}

}  // namespace

// Starts from the size above the usual one, if there was one, and widens the gap until it tells.
std::optional<size_answer> compare_sizes(const evidence& seen) {
  if (seen.search) {
    return quote(*seen.search);
  }
  const auto [sizes, has_drifted] = recent_sizes_of(seen);
  if (sizes.size() < 2) {
    return std::nullopt;
  }
  if (has_drifted) {
    return size_answer{.why = "the tasks changed while the number of threads did not"};
  }
  const auto usual =
      std::ranges::max_element(sizes, {}, [](const sized& each) { return each.second.length; });
  for (auto larger = std::next(usual); larger != sizes.end(); ++larger) {
    if (auto answer = compare(*usual, *larger)) {
      return answer;
    }
  }
  if (std::next(usual) == sizes.end()) {
    for (auto smaller = std::make_reverse_iterator(usual); smaller != sizes.rend(); ++smaller) {
      if (auto answer = compare(*smaller, *usual)) {
        return answer;
      }
    }
  }
  return size_answer{.why = "the difference that other numbers of threads made is not clear"};
}

// At one size, the only glimpse of an unloaded downstream is what the first tasks met.
size_answer judge_one_size(const evidence& seen, const period& load) {
  size_answer cannot_say{.why =
                             "only a run with another number of threads can show whether "
                             "its tasks wait for each other"};
  if (!has_times(load)) {
    return cannot_say;
  }
  const detail::time_sums& times = load.outcomes.success_times;
  const double mean = times.mean();
  // The pool's own minimum is of its failures too.
  const bool has_failed = seen.latest.failed > 0 || load.outcomes.failures > 0;
  const double quickest = has_failed && !seen.first_times.empty()
                              ? std::ranges::min(seen.first_times)
                              : to_seconds(seen.latest.run_time.min);
  const bool are_alike = times.relative_variance() <= 0.3 * 0.3;
  if (mean <= 1.15 * quickest && are_alike) {
    return {bottleneck::threads, busy_clause(load) + ", and tasks took " + timespan(mean) +
                                     " against " + timespan(quickest) +
                                     " at best, so they don't queue for anything"};
  }
  const std::size_t threads = seen.latest.max_threads;
  if (seen.first_times.size() < threads) {
    return cannot_say;
  }
  const std::span<const double> first = std::span(seen.first_times).first(threads);
  if (are_alike && ended_in_steps(first, mean)) {
    return {bottleneck::downstream, "the first tasks took " + timespan(first.front()) +
                                        ", but with " + std::to_string(threads) +
                                        " at once they take a steady " + timespan(mean)};
  }
  if (times.relative_variance() <= 0.25 && began_as_usual(first, times)) {
    return {bottleneck::threads, busy_clause(load) + ", and tasks took " + timespan(mean) +
                                     ", as the first did, so they don't queue for anything"};
  }
  return cannot_say;
}

}  // namespace millrace::adaptive
