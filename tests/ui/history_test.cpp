#include "ui/history.hpp"

#include <gmock/gmock.h>

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Optional;

class charted_figure : public ::testing::Test {
 protected:
  void add(std::optional<double> value, std::chrono::seconds after = 1s) {
    recent.add(now_ += after, value);
  }

  void move(double from, double by, int seconds) {
    for (int second = 0; second < seconds; ++second) {
      add(from + by * second);
    }
  }

  std::vector<std::optional<double>> rates() const {
    std::vector<std::optional<double>> values;
    std::ranges::transform(recent.rates(), std::back_inserter(values),
                           &cli::ui::history::point::value);
    return values;
  }

  cli::ui::history recent;

 private:
  cli::ui::history::clock::time_point now_;
};

TEST_F(charted_figure, keeps_five_minutes_and_the_point_that_leads_into_them) {
  move(0, 1, 10'000);
  EXPECT_EQ(recent.points().size(), 301);
  EXPECT_EQ(recent.points().back().value, 9999);
}

TEST_F(charted_figure, starts_afresh_when_nobody_has_watched_for_long) {
  move(1000, 0, 10);
  add(500, 1h);
  EXPECT_EQ(recent.points().size(), 1);
  EXPECT_EQ(recent.trend(), std::nullopt);
}

TEST_F(charted_figure, has_a_rate_that_is_spread_over_five_seconds) {
  move(100, 0, 6);
  move(150, 0, 6);
  EXPECT_THAT(rates(), ElementsAre(std::nullopt, 0, 0, 0, 0, 0, 10, 10, 10, 10, 10, 0));
}

TEST_F(charted_figure, has_no_rate_across_an_outage_or_where_its_total_falls) {
  move(0, 2, 2);
  add(std::nullopt);
  move(1000, 3, 2);
  add(0);
  EXPECT_THAT(rates(), ElementsAre(std::nullopt, 2, std::nullopt, std::nullopt, 3, std::nullopt));
}

TEST_F(charted_figure, has_no_trend_until_it_has_two_points_or_while_it_is_unknown) {
  EXPECT_EQ(recent.trend(), std::nullopt);
  add(5);
  EXPECT_EQ(recent.trend(), std::nullopt);
  add(4);
  EXPECT_EQ(recent.trend(), -1);
  add(std::nullopt);
  EXPECT_EQ(recent.trend(), std::nullopt);
}

TEST_F(charted_figure, forgets_a_large_push_within_ten_seconds) {
  move(0, 0, 200);
  move(100'000, -50, 11);
  EXPECT_EQ(recent.trend(), -50);
}

TEST_F(charted_figure, has_a_steady_trend_when_a_job_ends_once_a_minute) {
  for (int minute = 0; minute < 10; ++minute) {
    move(100 - minute, 0, 60);
  }
  EXPECT_THAT(recent.trend(), Optional(DoubleNear(-1.0 / 60, 0.004)));
}

}  // namespace
}  // namespace millrace::test
