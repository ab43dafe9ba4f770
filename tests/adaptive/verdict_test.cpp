#include "adaptive/verdict.hpp"

#include <chrono>
#include <numbers>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using adaptive::evidence;
using testing::HasSubstr;

/// Ten seconds of a pool whose one submitter is always blocked.
struct workload {
  std::size_t threads = 8;
  double task_seconds = 0.01;
  double busy = 1;
  double computing = 0;
  double blocked = 1;

  [[nodiscard]] adaptive::spell spell() const {
    const double worked = 10 * static_cast<double>(threads) * busy;
    const auto times = detail::time_sums::of(task_seconds, worked / task_seconds);
    return {threads,
            {.length = 10,
             .thread_time = 10 * static_cast<double>(threads),
             .occupied_time = worked,
             .run_time = worked,
             .cpu_time = worked * computing,
             .blocked_time = 10 * blocked,
             .finished = worked / task_seconds,
             .outcomes = {.success_times = times}}};
  }

  /// On four CPUs that nothing else uses, with tasks that all take the same time.
  [[nodiscard]] evidence seen() const {
    const auto time = std::chrono::round<std::chrono::nanoseconds>(task_seconds * 1s);
    return {.spells = {spell()},
            .latest = {.max_threads = threads,
                       .byte_budget = unbounded,
                       .run_time = {.min = time, .p50 = time, .p90 = time, .p99 = time}},
            .cpus = 4,
            .idle_cpus = 4 - (spell().load.cpu_time / 10),
            .first_times = std::vector(threads, task_seconds)};
  }
};

evidence with_varied_tasks(evidence seen) {
  seen.latest.run_time.min /= 20;
  detail::time_sums& times = seen.spells[0].load.outcomes.success_times;
  times.squares *= 2;
  times.squared_logs += times.count * std::numbers::ln2;
  return seen;
}

TEST(verdict, threads_that_busy_answers_keep_idle_do_not_point_to_the_producer) {
  evidence seen = workload{.busy = 0.25, .blocked = 0}.seen();
  seen.spells[0].load.outcomes.busy_answers = 50;
  EXPECT_EQ(diagnose(seen).limit, bottleneck::downstream);
  EXPECT_THAT(diagnose(seen).sentence, HasSubstr("backed off after 50 busy answers"));
  seen.spells[0].load.outcomes.busy_answers = 1;
  EXPECT_EQ(diagnose(seen).limit, bottleneck::unknown);
  EXPECT_THAT(diagnose(seen).sentence, HasSubstr("backed off after 1 busy answer"));
}

TEST(verdict, idle_threads_point_to_the_producer) {
  const diagnosis found = diagnose(workload{.busy = 0.25, .blocked = 0}.seen());
  EXPECT_EQ(found.limit, bottleneck::producer);
  EXPECT_EQ(found.suggested_threads, 0U);
  EXPECT_EQ(
      found.sentence,
      "The producer is the limit: 8 threads were busy 25% of the time, at 200 tasks a second.");
}

TEST(verdict, a_producer_that_sleeps_between_retries_is_the_limit) {
  EXPECT_EQ(diagnose(workload{.busy = 0.2}.seen()).limit, bottleneck::producer);
}

TEST(verdict, used_up_cpus_are_the_limit_even_when_tasks_look_like_waiting) {
  const diagnosis found = diagnose(workload{.threads = 40, .computing = 0.1}.seen());
  EXPECT_EQ(found.limit, bottleneck::cpu);
  EXPECT_THAT(found.sentence, HasSubstr("4 of 4 CPUs"));
}

TEST(verdict, threads_that_wait_for_a_cpu_between_tasks_are_not_idle) {
  evidence seen = workload{.threads = 40, .busy = 0.4, .computing = 0.25}.seen();
  seen.spells[0].load.occupied_time = seen.spells[0].load.thread_time;
  EXPECT_EQ(diagnose(seen).limit, bottleneck::cpu);
}

TEST(verdict, cpus_taken_by_other_work_are_the_limit) {
  evidence seen = workload{.threads = 2, .computing = 0.4}.seen();
  seen.idle_cpus = 0;
  EXPECT_EQ(diagnose(seen).limit, bottleneck::cpu);
}

TEST(verdict, tasks_that_stand_in_line_for_a_cpu_are_not_taken_for_waiting_ones) {
  evidence seen = workload{.threads = 16, .computing = 0.02}.seen();
  seen.idle_cpus = 0;
  seen.cpu_contention = 45;
  EXPECT_EQ(diagnose(seen).limit, bottleneck::cpu);
  seen.cpu_contention = 3;
  EXPECT_EQ(diagnose(seen).limit, bottleneck::threads);
}

TEST(verdict, a_full_machine_is_not_blamed_for_tasks_that_only_wait) {
  evidence seen = workload{.computing = 0.005}.seen();
  seen.idle_cpus = 0;
  EXPECT_EQ(diagnose(seen).limit, bottleneck::threads);
}

TEST(verdict, computing_tasks_want_a_thread_for_each_cpu) {
  for (const std::size_t threads : {1U, 3U}) {
    const diagnosis found = diagnose(with_varied_tasks(workload{threads, 0.01, 1, 1}.seen()));
    EXPECT_EQ(found.limit, bottleneck::threads);
    EXPECT_EQ(found.suggested_threads, 4U);
  }
}

TEST(verdict, the_suggestion_covers_the_work_that_was_turned_away) {
  evidence seen = workload{.blocked = 0}.seen();
  seen.spells[0].load.unserved = 1.5 * seen.spells[0].load.finished;
  const diagnosis found = diagnose(seen);
  EXPECT_EQ(found.suggested_threads, 20U);
  EXPECT_THAT(found.sentence, HasSubstr("about 20 would do"));
}

TEST(verdict, the_suggestion_covers_what_a_blocked_producer_could_have_made) {
  EXPECT_EQ(diagnose(workload{.blocked = 0.5}.seen()).suggested_threads, 16U);
}

TEST(verdict, the_suggestion_stops_where_the_cpus_would_run_out) {
  EXPECT_EQ(diagnose(workload{.computing = 0.2}.seen()).suggested_threads, 20U);
}

TEST(verdict, a_suggestion_with_no_known_end_says_so) {
  EXPECT_THAT(diagnose(workload{}.seen()).sentence, HasSubstr("about 32 or more would do"));
}

TEST(verdict, tasks_that_slow_down_as_threads_are_added_point_downstream) {
  evidence seen = with_varied_tasks(workload{.threads = 4}.seen());
  seen.spells.push_back(workload{.threads = 8, .task_seconds = 0.02}.spell());
  const diagnosis found = diagnose(seen);
  EXPECT_EQ(found.limit, bottleneck::downstream);
  EXPECT_THAT(found.sentence, HasSubstr("from 4 to 8 threads took throughput from 400 to 400"));
}

TEST(verdict, throughput_that_rises_with_threads_points_to_the_threads) {
  evidence seen = with_varied_tasks(workload{.threads = 4}.seen());
  seen.spells.push_back(workload{.threads = 8}.spell());
  EXPECT_EQ(diagnose(seen).limit, bottleneck::threads);
}

TEST(verdict, a_visit_below_the_best_size_does_not_call_for_more_threads) {
  evidence seen = with_varied_tasks(workload{.threads = 4}.seen());
  for (const workload& visit :
       {workload{.threads = 5, .task_seconds = 0.0125}, {.threads = 4}, {.threads = 3}}) {
    seen.spells.push_back(visit.spell());
  }
  EXPECT_EQ(diagnose(seen).limit, bottleneck::downstream);
}

evidence with_first_times(std::vector<double> first) {
  evidence seen = workload{.task_seconds = 0.04}.seen();
  seen.latest.run_time.min = std::chrono::round<std::chrono::nanoseconds>(first.front() * 1s);
  seen.first_times = std::move(first);
  return seen;
}

TEST(verdict, first_tasks_that_end_in_steps_point_downstream) {
  EXPECT_EQ(diagnose(with_first_times({0.01, 0.01, 0.02, 0.02, 0.03, 0.03, 0.04, 0.04})).limit,
            bottleneck::downstream);
}

TEST(verdict, first_tasks_that_are_merely_smaller_are_no_proof_of_a_queue_downstream) {
  for (std::size_t small = 1; small <= 8; ++small) {
    for (const double seconds : {0.001, 0.01, 0.02}) {
      std::vector<double> first(small, seconds);
      first.resize(8, 0.04);
      EXPECT_EQ(diagnose(with_first_times(first)).limit, bottleneck::unknown) << small;
    }
  }
}

TEST(verdict, one_quick_task_later_on_does_not_hide_a_want_of_threads) {
  evidence seen = workload{.task_seconds = 0.04}.seen();
  seen.latest.run_time.min = 10ms;
  EXPECT_EQ(diagnose(seen).limit, bottleneck::threads);
}

TEST(verdict, tasks_that_changed_at_one_size_spoil_a_comparison_with_another) {
  evidence seen = workload{.threads = 4}.seen();
  for (const double seconds : {0.01, 0.02, 0.02}) {
    seen.spells.push_back(workload{.threads = 4, .task_seconds = seconds}.spell());
  }
  seen.spells.push_back(workload{.threads = 8, .task_seconds = 0.04}.spell());
  EXPECT_THAT(diagnose(seen).sentence, HasSubstr("the tasks changed"));
}

/// As `workload`, and other tasks fail in `seconds` each, on `threads` of the eight.
adaptive::spell beside_failures(double threads, double seconds, std::size_t size = 8) {
  adaptive::spell both =
      workload{.threads = size, .busy = 1 - (threads / static_cast<double>(size))}.spell();
  both.load.outcomes.failure_time = 10 * threads;
  both.load.outcomes.failures = 10 * threads / seconds;
  both.load.finished += both.load.outcomes.failures;
  both.load.occupied_time = both.load.run_time += 10 * threads;
  return both;
}

TEST(verdict, threads_that_do_nothing_but_fail_at_once_point_downstream) {
  evidence seen = workload{}.seen();
  seen.spells = {beside_failures(4, 1e-5)};
  seen.spells[0].load.cpu_time = 40;
  EXPECT_EQ(diagnose(seen).limit, bottleneck::downstream);
  EXPECT_THAT(diagnose(seen).sentence, HasSubstr("it served 4 at a time"));
}

TEST(verdict, failures_that_waste_less_than_a_thread_change_no_verdict) {
  evidence seen = workload{}.seen();
  seen.spells = {beside_failures(0.1, 1e-4)};
  EXPECT_EQ(diagnose(seen).limit, bottleneck::threads);
}

TEST(verdict, slow_failures_need_a_second_size) {
  evidence seen = workload{}.seen();
  seen.spells = {beside_failures(4, 0.01)};
  EXPECT_THAT(diagnose(seen).sentence,
              HasSubstr("Can't tell what the limit is: 50% of tasks failed"));
  seen.spells.push_back(beside_failures(2, 0.01, 4));
  EXPECT_EQ(diagnose(seen).limit, bottleneck::threads);
  seen.spells.back() = workload{.threads = 4}.spell();
  EXPECT_EQ(diagnose(seen).limit, bottleneck::downstream);
}

TEST(verdict, says_why_when_it_cannot_tell) {
  const auto expect_unknown = [](const evidence& seen, const char* why) {
    const diagnosis found = diagnose(seen);
    EXPECT_EQ(found.limit, bottleneck::unknown) << found.sentence;
    EXPECT_THAT(found.sentence, HasSubstr(why));
  };
  expect_unknown({}, "only 0 tasks");
  expect_unknown(workload{.task_seconds = 10}.seen(), "only 8 tasks");
  expect_unknown(with_varied_tasks(workload{}.seen()), "another number of threads");
  expect_unknown(workload{.busy = 0.7}.seen(), "at some times");
  expect_unknown(workload{.task_seconds = 1e-7, .busy = 0.1}.seen(), "handing them over");

  evidence budgeted = workload{.busy = 0.25}.seen();
  budgeted.latest.byte_budget = 1000;
  expect_unknown(budgeted, "byte budget");

  evidence crowded = workload{.threads = 2, .computing = 0.1}.seen();
  crowded.idle_cpus = 0;
  expect_unknown(crowded, "none idle");

  evidence noisy = with_varied_tasks(workload{.threads = 8, .task_seconds = 2}.seen());
  noisy.spells.push_back(workload{.threads = 10, .task_seconds = 2.5}.spell());
  expect_unknown(noisy, "not clear");
}

}  // namespace
}  // namespace millrace::test
