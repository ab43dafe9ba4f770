#include "consumer/retry_policy.hpp"

#include <gtest/gtest.h>

#include "consumer/held_messages.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using detail::consuming::retry_policy;

settlement after_policy(verdict outcome, unsigned attempt) {
  held_message held{.content = {.attempt = attempt},
                    .result = {.outcome = outcome, .reason = "why"}};
  retry_policy({.max_attempts = 4, .backoff = 4s, .max_backoff = 12s}).apply(held);
  return held.result;
}

TEST(a_retry_policy, delays_each_attempt_longer_up_to_the_limit) {
  for (const auto& [attempt, least] : {std::pair{1U, 4s}, {2U, 8s}, {3U, 12s}}) {
    const settlement result = after_policy(verdict::retry, attempt);
    EXPECT_EQ(result.outcome, verdict::retry);
    EXPECT_GE(result.delay.length(), least);
    EXPECT_LE(result.delay.length(), least + least / 4);
  }
}

TEST(a_retry_policy, makes_a_dead_letter_of_the_last_attempt_and_of_any_beyond) {
  for (const unsigned attempt : {4U, 5U}) {
    const settlement result = after_policy(verdict::retry, attempt);
    EXPECT_EQ(result.outcome, verdict::dead_letter);
    EXPECT_EQ(result.reason, "why");
  }
}

TEST(a_retry_policy, leaves_other_verdicts_alone) {
  for (const verdict outcome : {verdict::acknowledge, verdict::dead_letter, verdict::give_back}) {
    for (const unsigned attempt : {1U, 4U}) {
      EXPECT_EQ(after_policy(outcome, attempt).outcome, outcome);
      EXPECT_EQ(after_policy(outcome, attempt).delay, interval());
    }
  }
}

settlement after_deferrals(unsigned deferrals, unsigned attempt, interval asked) {
  held_message held{
      .content = {.attempt = attempt},
      .result = {.outcome = verdict::give_back, .delay = asked, .reason = "429", .deferred = true},
      .deferrals = deferrals};
  retry_policy({.max_attempts = 4, .backoff = 4s, .max_deferrals = 3}).apply(held);
  return held.result;
}

TEST(a_retry_policy, lets_a_deferral_stand_below_the_limit_even_on_the_last_attempt) {
  const settlement result = after_deferrals(2, 4, 1s);
  EXPECT_EQ(result.outcome, verdict::give_back);
  EXPECT_EQ(result.delay, interval(1s));
}

TEST(a_retry_policy, makes_a_failure_of_a_deferral_at_the_limit_and_waits_the_longer_delay) {
  const settlement result = after_deferrals(3, 1, 1h);
  EXPECT_EQ(result.outcome, verdict::retry);
  EXPECT_EQ(result.delay, interval(1h));
  EXPECT_FALSE(result.deferred);
  EXPECT_EQ(result.reason, "still busy at the limit of 3 deferrals: 429");
  EXPECT_GE(after_deferrals(3, 1, 1ms).delay.length(), 4s);
  EXPECT_EQ(after_deferrals(3, 4, 1h).outcome, verdict::dead_letter);
}

settlement after_excusing(verdict outcome, unsigned attempt, unsigned deferrals,
                          unsigned max_deferrals = 100) {
  held_message held{.content = {.attempt = attempt},
                    .result = {.outcome = outcome, .reason = "why"},
                    .deferrals = deferrals,
                    .is_excused = true};
  const retry_policy policy({.max_attempts = 2, .backoff = 0s, .max_deferrals = max_deferrals});
  policy.excuse(held);
  policy.apply(held);
  return held.result;
}

TEST(a_retry_policy, defers_a_last_attempt_that_the_pools_size_may_have_spoilt_a_few_times) {
  const settlement spared = after_excusing(verdict::retry, 2, 3);
  EXPECT_EQ(spared.outcome, verdict::give_back);
  EXPECT_TRUE(spared.deferred);
  EXPECT_EQ(spared.delay, interval(1ms));
  EXPECT_EQ(after_excusing(verdict::retry, 2, 4).outcome, verdict::dead_letter);
  EXPECT_EQ(after_excusing(verdict::retry, 2, 0, 0).outcome, verdict::dead_letter);
  EXPECT_EQ(after_excusing(verdict::retry, 1, 0).outcome, verdict::retry);
  EXPECT_EQ(after_excusing(verdict::dead_letter, 2, 0).outcome, verdict::dead_letter);
}

TEST(backoff, doubles_up_to_its_limit_and_never_overflows) {
  using detail::backoff;
  const backoff usual{1s, 10s};
  EXPECT_EQ(usual.after(1, 0), interval(1s));
  EXPECT_EQ(usual.after(4, 0), interval(8s));
  EXPECT_EQ(usual.after(4, 1), interval(10s));
  EXPECT_EQ(usual.after(4'000'000'000, 0), interval(10s));
  EXPECT_EQ((backoff{1h, 1s}.after(3, 0)), interval(1h));
  EXPECT_EQ((backoff{-1s, 10s}.after(5000, 1)), interval());
  EXPECT_EQ((backoff{1s, interval::forever()}.after(5000, 1)), interval::forever());
}

}  // namespace
}  // namespace millrace::test
