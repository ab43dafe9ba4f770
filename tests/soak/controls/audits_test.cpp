// Each audit must object to a trace that breaks its promise, and not to the nearest that keeps it.

#include "soak/controls/audits.hpp"

#include <cstdint>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "soak/controls/gauge.hpp"
#include "soak/controls/plan.hpp"

namespace millrace::test::soak {
namespace {

using enum event;
using testing::HasSubstr;
using records = std::vector<record>;

record of(event what, std::int64_t number = 0, std::int64_t value = 1) {
  return {.what = what, .number = number, .value = value};
}

/// The records happen `step` apart.
std::string complaints(decltype(&audit_keys) audit, records history, moment step = 1ms) {
  moment time{};
  for (record& each : history) {
    each.time = each.until = time += step;
  }
  findings found;
  audit(history, found);
  return found.text();
}

/// `first`, and then so many jobs, one after another, in so many workers by turns.
records then_jobs(const record& first, int count, int worker_count = workers) {
  records history{first};
  for (int i = 1; i <= count; ++i) {
    history.push_back({.what = began, .number = i, .worker = i % worker_count});
    history.push_back({.what = done, .number = i, .worker = i % worker_count});
  }
  return history;
}

TEST(soak_audit, finds_a_message_that_is_lost_invented_or_dead_for_no_reason) {
  const auto after_a_start = [](const record& end, const record& then) {
    return complaints(audit_accounts, {of(pushed, 1), of(began, 1), end, then});
  };
  EXPECT_EQ(after_a_start(of(gave_up, 1), of(left_dead, 1)), "");
  EXPECT_THAT(after_a_start(of(gave_up, 1), of(revived, 1)), HasSubstr("was lost"));
  EXPECT_THAT(after_a_start(of(killed), of(cut_off, 1)), HasSubstr("was lost"));
  EXPECT_THAT(after_a_start(of(failed, 1), of(left_dead, 1)), HasSubstr("dead for no reason"));
  EXPECT_THAT(after_a_start(of(done, 1), of(began, 2)), HasSubstr("without being accepted"));
}

TEST(soak_audit, finds_a_run_too_many) {
  const auto between_two_runs = [](const record& first, const record& second) {
    return complaints(audit_accounts,
                      {of(pushed, 1), of(began, 1), first, second, of(began, 1), of(done, 1)});
  };
  EXPECT_EQ(between_two_runs(of(done, 1), of(killed)), "");
  EXPECT_THAT(between_two_runs(of(done, 1), of(paused)), HasSubstr("was repeated"));
  EXPECT_THAT(between_two_runs(of(paused), of(resumed)), HasSubstr("twice at once"));
  EXPECT_THAT(between_two_runs(of(gave_up, 1), of(purged, 1)), HasSubstr("after it was purged"));
  EXPECT_THAT(between_two_runs(of(cancelled, 1), of(failed, 1)), HasSubstr("after its cancel"));
}

TEST(soak_audit, finds_a_key_that_overlaps_or_loses_its_order) {
  const auto of_one_key = [](records history) {
    history.insert(history.begin(), {{.what = pushed, .number = 1, .key = 7},
                                     {.what = pushed, .number = 2, .key = 7}});
    return complaints(audit_keys, history);
  };
  EXPECT_EQ(of_one_key({of(began, 1), of(done, 1), of(began, 2)}), "");
  EXPECT_THAT(of_one_key({of(began, 1), of(began, 2)}), HasSubstr("overlapped"));
  EXPECT_THAT(of_one_key({of(began, 1), of(failed, 1), of(began, 2), of(done, 2), of(began, 1)}),
              HasSubstr("passed by a younger one"));
}

TEST(soak_audit, finds_priorities_that_have_no_effect) {
  const auto started_as_pushed = [](auto priority_of) {
    records history;
    for (int i = 1; i <= 100; ++i) {
      history.push_back({.what = pushed, .priority = priority_of(i), .number = i});
      history.push_back(of(began, i));
    }
    return complaints(audit_priorities, history, 0ms);
  };
  EXPECT_EQ(started_as_pushed([](int i) { return -i; }), "");
  EXPECT_THAT(started_as_pushed([](int i) { return i % 4; }), HasSubstr("too little effect"));
}

TEST(soak_audit, finds_a_unique_value_that_is_shared_or_wrongly_refused) {
  const record first{.what = pushed, .number = 1, .unique = 7};
  const record second{.what = pushed, .number = 2, .unique = 7};
  EXPECT_EQ(complaints(audit_unique_values, {first, of(began, 1), of(done, 1), second}), "");
  EXPECT_THAT(complaints(audit_unique_values, {first, second, of(began, 1)}), HasSubstr("shared"));
  EXPECT_THAT(complaints(audit_unique_values, {first, {.what = refused, .unique = 8}}),
              HasSubstr("refused for a new value"));
}

TEST(soak_audit, finds_a_start_within_a_delay_a_backoff_or_a_deferral) {
  for (const record& cause : {of(pushed, 1, 50ms / 1ns), of(failed, 1), of(busy, 1)}) {
    EXPECT_EQ(complaints(audit_delays, {cause, of(began, 1)}, 1s), "");
    EXPECT_EQ(complaints(audit_delays, {cause, of(promoted, 1), of(began, 1)}), "");
    EXPECT_THAT(complaints(audit_delays, {cause, of(began, 1)}), HasSubstr("started early"));
  }
}

TEST(soak_audit, finds_a_rate_that_is_exceeded) {
  const records shared = then_jobs(of(rate_set, 0, 100), 200);
  EXPECT_EQ(complaints(audit_limits, shared, 5ms), "");
  EXPECT_THAT(complaints(audit_limits, shared, 4ms), HasSubstr("the shared rate"));
  const records alone = then_jobs(of(rate_set, 0, 0), 200, 1);
  EXPECT_EQ(complaints(audit_limits, alone, 6ms), "");
  EXPECT_THAT(complaints(audit_limits, alone, 5ms), HasSubstr("its worker's rate"));
}

TEST(soak_audit, finds_a_pause_or_a_concurrency_that_is_ignored) {
  constexpr int on_loan = workers * places;
  EXPECT_EQ(complaints(audit_limits, then_jobs(of(paused), on_loan), 1s), "");
  EXPECT_THAT(complaints(audit_limits, then_jobs(of(paused), on_loan + 1), 1s), HasSubstr("pause"));

  records history = then_jobs(of(concurrency_set, 0, 2), on_loan);
  history.insert(history.end(), {of(began, 101), of(began, 102)});
  EXPECT_EQ(complaints(audit_limits, history, 1s), "");
  history.push_back(of(began, 103));
  EXPECT_THAT(complaints(audit_limits, history, 1s), HasSubstr("the shared concurrency"));
}

TEST(soak_audit, tells_growth_from_a_warm_up) {
  EXPECT_TRUE((gauge{.name = "", .read = {}, .samples = {10, 100, 104, 108}}.is_flat()));
  EXPECT_FALSE((gauge{.name = "", .read = {}, .samples = {90, 100, 110, 120}}.is_flat()));
}

}  // namespace
}  // namespace millrace::test::soak
