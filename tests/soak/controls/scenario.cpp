#include "soak/controls/scenario.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <iostream>
#include <map>
#include <sstream>
#include <thread>

#include "soak/controls/audits.hpp"
#include "soak/controls/producer.hpp"
#include "soak/controls/queue_operator.hpp"
#include "soak/controls/worker_set.hpp"
#include "support/scratch_directory.hpp"

namespace millrace::test::soak {
namespace {

std::atomic<bool> is_interrupted{false};  // It orders nothing.

std::map<event, std::int64_t> count_events(const std::vector<record>& records) {
  std::map<event, std::int64_t> counts;
  for (const record& each : records) {
    ++counts[each.what];
  }
  return counts;
}

bool both_lasting_workers_ran(const std::vector<record>& records, moment since = {}) {
  return std::ranges::all_of(std::array{lasting_library, lasting_command}, [&](auto worker) {
    return std::ranges::any_of(records, [&](const record& each) {
      return each.what == event::began && each.worker == worker && each.time >= since;
    });
  });
}

bool has_everything(const std::vector<record>& records) {
  const auto counts = count_events(records);
  const auto kinds = std::distance(counts.begin(), counts.lower_bound(event::cut_off));
  return kinds == static_cast<std::int64_t>(event::cut_off) && both_lasting_workers_ran(records);
}

class driver {
 public:
  explicit driver(const scenario& plan) : plan_(plan), gauges_(plan.storage) {
    std::ranges::move(gauges_of_process("library", workers_.process_of(lasting_library), 3),
                      std::back_inserter(gauges_));
    // It has three handlers or four, as cancels end them, and seven descriptors for each.
    std::ranges::move(gauges_of_process("command", workers_.process_of(lasting_command), 7),
                      std::back_inserter(gauges_));
    // The pushes and the operator's calls take turns, so the trace has their true order.
    about_every(40ms, [this] { producer_.top_up(); });
    about_every(3s, [this] { operator_.set_rate(limit_between(60, 300)); });
    about_every(3s, [this] { operator_.set_concurrency(limit_between(2, 12)); });
    about_every(10s, [this] { operator_.pause(); });
    about_every(700ms, [this] { operator_.resume(); });
    about_every(200ms, [this] { operator_.cancel_one(); });
    about_every(300ms, [this] { operator_.promote_one(); });
    about_every(700ms, [this] { operator_.clear_dead_letters(); });
    about_every(4s, [this] { workers_.kill_and_replace(2); });
    about_every(4s, [this] { workers_.kill_and_replace(3); });
    about_every(500ms, [this] { sample(); });
  }

  void run() {
    act_until(began_ + plan_.length);
    await("some control was never used", [this] {
      act_until(now() + 200ms);
      return has_everything(log_.read());
    });
    work_off();
    judge();
  }

 private:
  struct activity {
    std::chrono::milliseconds mean_pause;
    std::function<void()> act;
    moment next;
  };

  // Each comes early once, for the sake of a short run.
  void about_every(std::chrono::milliseconds mean_pause, std::function<void()> act) {
    const auto first = random_.up_to(std::min(mean_pause, 2000ms));
    activities_.push_back({mean_pause, std::move(act), began_ + first});
  }

  std::int64_t limit_between(std::int64_t least, std::int64_t most) {
    return random_.one_in(5) ? 0 : random_.between(least, most);
  }

  void act_until(moment end) {
    while (now() < end) {
      if (is_interrupted) {
        throw std::runtime_error("interrupted");
      }
      activity& due = *std::ranges::min_element(activities_, {}, &activity::next);
      std::this_thread::sleep_for(due.next - now());
      due.act();
      due.next = now() + random_.up_to(2 * due.mean_pause);
    }
  }

  void sample() {
    workers_.require_alive();
    for (gauge& each : gauges_) {
      each.samples.push_back(each.read());
    }
  }

  void work_off() {
    operator_.resume();
    operator_.set_rate(0);
    operator_.set_concurrency(0);
    await("the queue was not worked off", [this] {
      workers_.require_alive();
      const queue_counts left = jobs_->counts();
      return *left.ready + *left.in_flight + *left.delayed == 0;
    });
    workers_.stop_lasting();
    operator_.record_dead_letters();
  }

  void judge() {
    const std::vector<record> records = log_.read();
    findings found;
    for (const auto audit : audits) {
      say(audit(records, found));
    }
    say(figures_of(records));
    found.require(producer_.finds_unique_values_free(), "stayed taken", "a unique value");
    if (plan_.length >= 2min) {
      // One that had stopped working would be flat too.
      found.require(both_lasting_workers_ran(records, began_ + plan_.length * 3 / 4),
                    "ran nothing in the last quarter", "a worker that was never killed");
    }
    for (const gauge& each : gauges_) {
      if (plan_.length >= each.judged_from) {
        say(each.name + ": " + std::to_string(each.median_of_quarter(2)) +
            " in the second quarter, " + std::to_string(each.median_of_quarter(4)) +
            " in the last");
        found.require(each.is_flat(), "grew", each.name);
      }
    }
    if (const std::string text = found.text(); !text.empty()) {
      throw std::runtime_error(text);
    }
  }

  static std::string figures_of(const std::vector<record>& records) {
    auto counts = count_events(records);
    std::ostringstream line;
    line << counts[event::failed] << " retries, " << counts[event::busy] << " deferrals, "
         << counts[event::refused] << " pushes refused, " << counts[event::promoted]
         << " promoted, " << counts[event::revived] << " dead letters retried, "
         << counts[event::paused] << " pauses, "
         << counts[event::rate_set] + counts[event::concurrency_set] << " limits set";
    return line.str();
  }

  void say(const std::string& line) const {
    std::cout << plan_.name + ": " + line + '\n' << std::flush;
  }

  const scenario& plan_;
  const scratch_directory folder_;
  const trace log_{folder_ / "trace"};
  dice random_{plan_.seed};
  const std::unique_ptr<queue> jobs_ = open_queue(plan_.address);
  producer producer_{*jobs_, log_, random_};
  queue_operator operator_{jobs_->admin(), log_, random_};
  worker_set workers_{plan_.address, log_};
  const moment began_ = now();
  std::vector<gauge> gauges_;
  std::vector<activity> activities_;
};

}  // namespace

void run(const scenario& plan) try {
  // The workers and the folders go as the stack unwinds.
  for (const int each : {SIGINT, SIGTERM}) {
    std::signal(each, [](int) { is_interrupted = true; });
  }
  driver(plan).run();
  std::cout << plan.name << ": passed\n";
} catch (const std::exception& error) {
  throw std::runtime_error(plan.name + ": FAILED with seed " + std::to_string(plan.seed) + ": " +
                           error.what());
}

}  // namespace millrace::test::soak
