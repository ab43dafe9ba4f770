#include "adaptive/history.hpp"

#include <algorithm>
#include <cmath>

namespace millrace::adaptive {
namespace {

constexpr int entries_in_window = 16;  // At the least. The window moves on by one at a time.
constexpr std::size_t most_entries = 256;

bool same_rates_and_key_limits(const pool_stats& a, const pool_stats& b) {
  const auto same = [](const rate_limit& x, const rate_limit& y) {
    return x.starts == y.starts && x.per == y.per && x.burst == y.burst;
  };
  return same(a.rate, b.rate) && same(a.per_key.rate, b.per_key.rate) &&
         a.per_key.concurrency == b.per_key.concurrency && a.per_key.places == b.per_key.places;
}

}  // namespace

void history::add(const reading& now) {
  const std::size_t size =
      latest().max_threads == now.stats.max_threads ? now.stats.max_threads : 0;
  if (!same_rates_and_key_limits(latest(), now.stats)) {
    // What the old limits held back says nothing about the new ones.
    entries_.clear();
    sampler_ = sampler(now);
  }
  const period load = sampler_.take(now);
  if (needs_new_entry(size)) {
    entries_.push_back({{size, {}}, latest().uptime, idle_cpu_time_()});
  }
  entries_.back().what.load += load;

  while (entries_.size() > 1 && latest().uptime - entries_[1].began >= window_) {
    entries_.pop_front();
  }
  if (entries_.size() > most_entries) {
    join_the_briefest();
  }
}

// A size has several entries, so that a diagnosis can see whether the tasks changed meanwhile.
bool history::needs_new_entry(std::size_t size) const {
  if (entries_.empty() || entries_.back().what.size != size) {
    return true;
  }
  const entry& last = entries_.back();
  return latest().uptime - last.began > window_ / entries_in_window ||
         (last.what.load.length >= 0.25 &&
          last.what.load.finished >= 4 * static_cast<double>(size));
}

// Of the older half, since the latest sizes are the ones to compare.
void history::join_the_briefest() {
  const auto cost_of_joining = [&](std::size_t first) {
    const spell& a = entries_[first].what;
    const spell& b = entries_[first + 1].what;
    return (a.load.length + b.load.length) * (a.size == b.size ? 1 : 16);
  };
  std::size_t briefest = 0;
  for (std::size_t first = 1; first < entries_.size() / 2; ++first) {
    briefest = cost_of_joining(first) < cost_of_joining(briefest) ? first : briefest;
  }
  spell& kept = entries_[briefest].what;
  const auto joined = entries_.begin() + static_cast<std::ptrdiff_t>(briefest) + 1;
  kept.size = kept.size == joined->what.size ? kept.size : 0;
  kept.load += joined->what.load;
  entries_.erase(joined);
}

std::vector<spell> history::spells() const {
  std::vector<spell> all(entries_.size());
  std::ranges::transform(entries_, all.begin(), &entry::what);
  return all;
}

std::optional<double> history::idle_cpus() const {
  const double watched = to_seconds(latest().uptime - entries_.front().began);
  const std::optional<double> before = entries_.front().idle_cpu_time;
  const std::optional<double> now = idle_cpu_time_();
  // The kernel counts idle time in hundredths of a second.
  return now && before && watched > 0.1 ? std::optional((*now - *before) / watched) : std::nullopt;
}

}  // namespace millrace::adaptive
