#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <vector>

namespace millrace::test {

struct trace_damage {
  std::size_t runs = 0;
  std::size_t failed = 0;
  std::size_t cut_off = 0;
  std::size_t lost = 0;  ///< Pushed and never finished.
  /// Runs that began before the job ahead in their key had finished, or after a later one began.
  std::size_t out_of_order = 0;
  std::size_t overlaps = 0;    ///< Runs that began during another of their key.
  std::size_t over_limit = 0;  ///< Runs that began while the limit's worth were running.
  std::size_t most_at_once = 0;
};

/// Judges a queue by what worker_main's `trace` jobs printed. Job N has the key N % keys.
class trace_audit {
 public:
  /// Takes all that one worker printed. What it left unended is taken to have run until `killed`.
  void add(const std::string& output, std::chrono::nanoseconds killed) {
    std::map<std::size_t, std::size_t> latest_run_of;
    std::istringstream lines(output);
    for (std::string line; std::getline(lines, line);) {
      std::string word;
      std::size_t job = 0;
      std::chrono::nanoseconds::rep count = 0;
      std::istringstream(line) >> word >> job >> count;
      const std::chrono::nanoseconds time(count);
      if (word == "began") {
        latest_run_of[job] = runs_.size();
        runs_.push_back({.job = job, .began = time, .ended = std::max(time, killed)});
      } else if (word == "finished" || word == "failed") {
        run& ended = runs_[latest_run_of.at(job)];
        ended.ended = time;
        ended.how = word == "finished" ? ending::finished : ending::failed;
      }
    }
  }

  [[nodiscard]] trace_damage damage(std::size_t jobs, std::size_t keys, std::size_t limit) {
    std::ranges::sort(runs_, {}, &run::began);
    trace_damage found{.runs = runs_.size()};
    std::set<std::size_t> finished;
    std::vector<key_progress> progress(keys);
    std::multiset<std::chrono::nanoseconds> ends;  // Of those that are running.
    const auto count = [](std::size_t& total, bool happened) { total += happened ? 1U : 0U; };
    for (const run& each : runs_) {
      key_progress& key = progress[each.job % keys];
      count(found.out_of_order,
            each.job < key.furthest || (each.job >= keys && !finished.contains(each.job - keys)));
      count(found.overlaps, each.began < key.busy_until);
      key = {std::max(key.furthest, each.job), std::max(key.busy_until, each.ended)};

      ends.erase(ends.begin(), ends.upper_bound(each.began));
      ends.insert(each.ended);
      count(found.over_limit, ends.size() > limit);
      found.most_at_once = std::max(found.most_at_once, ends.size());

      count(found.failed, each.how == ending::failed);
      count(found.cut_off, each.how == ending::cut_off);
      if (each.how == ending::finished) {
        finished.insert(each.job);
      }
    }
    found.lost = jobs - finished.size();
    return found;
  }

 private:
  enum class ending { cut_off, failed, finished };

  struct run {
    std::size_t job = 0;
    std::chrono::nanoseconds began{};
    std::chrono::nanoseconds ended{};
    ending how = ending::cut_off;
  };

  struct key_progress {
    std::size_t furthest = 0;
    std::chrono::nanoseconds busy_until{};
  };

  std::vector<run> runs_;
};

}  // namespace millrace::test
