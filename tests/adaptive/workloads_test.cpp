// Generated workloads on a virtual clock. `scripts/bench simulator` tries more, and gives the
// figures.

#include "simulator/workloads.hpp"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "simulator/diagnosing.hpp"
#include "simulator/scoring.hpp"

namespace millrace::test {
namespace {

constexpr std::uint64_t loads = 20;

class generated : public testing::TestWithParam<family> {
 protected:
  [[nodiscard]] static bool is(const char* kind) {
    return std::string(GetParam().name).find(kind) != std::string::npos;
  }
};

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

TEST_P(generated, loads_get_close_to_the_best_fixed_size) {
  std::vector<double> successes;
  std::vector<double> threads;
  std::vector<double> recoveries;
  std::size_t deaths = 0;
  for (std::uint64_t seed = 1; seed <= loads; ++seed) {
    const score each = score_of(GetParam().generate(seed));
    successes.push_back(each.successes);
    threads.push_back(each.threads);
    recoveries.push_back(each.recovery.value_or(0));
    deaths += each.deaths;
  }
  // docs/adaptive.md explains the cases that it loses. Their results vary widely.
  const bool is_lost = is("Times out, shared") || is("Tasks keep changing, and");
  EXPECT_GE(median_of(successes), is_lost ? 0.5 : 0.9);
  EXPECT_LE(median_of(threads), 1.3);
  // Nothing can be done until the first time-outs have ended, and the way back up meets more.
  EXPECT_LE(median_of(recoveries), is("Times out") ? 60 : 30);
  if (!is_lost) {
    EXPECT_LE(std::ranges::count_if(successes, [](double share) { return share < 0.8; }),
              GetParam().is_smooth ? 0 : 4);
  }
  if (!is("shared") && !is("Mixtures")) {
    EXPECT_EQ(deaths, 0U);
  }
}

TEST_P(generated, loads_get_no_wrong_verdict) {
  for (std::uint64_t seed = 1; seed <= loads / 2; ++seed) {
    for (const setup how : setups) {
      // Tasks that change just as the size does look exactly like a queue.
      if (how == setup::resized && is("Tasks keep changing")) {
        continue;
      }
      if (const auto each = diagnose(GetParam().generate(seed), how)) {
        EXPECT_FALSE(each->is_wrong()) << "seed " << seed << ": " << each->found.sentence;
      }
    }
  }
}

TEST(generated_loads, mostly_get_a_verdict_if_the_size_or_the_supply_varies) {
  for (const setup how : {setup::adaptive, setup::resized, setup::starved}) {
    std::size_t heard = 0;
    std::size_t unknown = 0;
    for (const family& kind : families()) {
      for (std::uint64_t seed = 1; seed <= loads; ++seed) {
        if (const auto each = diagnose(kind.generate(seed), how)) {
          ++heard;
          unknown += each->is_unknown() ? 1U : 0U;
        }
      }
    }
    EXPECT_GE(heard, 150U);
    EXPECT_LE(unknown, heard / 4) << static_cast<int>(how);
  }
}

INSTANTIATE_TEST_SUITE_P(simulated, generated,
                         testing::ValuesIn(families().begin(), families().end()),
                         [](const testing::TestParamInfo<family>& each) {
                           std::string name = each.param.name;
                           std::ranges::replace_if(
                               name, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
                           return name;
                         });

}  // namespace
}  // namespace millrace::test
