// What the figures about a whole queue need of the file, and what they cost its workers.

#include <chrono>
#include <filesystem>

#include "queues/contract/borrower.hpp"
#include "queues/queue_file.hpp"
#include "queues/settlement_tally.hpp"
#include "support/paths.hpp"

namespace millrace::test {
namespace {

detail::settlement_totals totals_in(queue& jobs) {
  return detail::statistics_of(jobs.admin())->activity().totals;
}

/// Exchanges for long enough that a report falls due.
void idle_through_a_report(borrower& worker) {
  const auto end = std::chrono::steady_clock::now() + detail::totals_report_period * 3 / 2;
  EXPECT_TRUE(
      eventually([&] { return worker.take(0).empty() && std::chrono::steady_clock::now() > end; }));
}

TEST_F(a_queue_file, without_totals_reads_as_zero_and_gets_them_with_no_new_version) {
  std::filesystem::copy_file(source_path("tests/queues/format-2.db"), path);
  const auto jobs = open_queue(path);
  EXPECT_EQ(totals_in(*jobs), detail::settlement_totals());
  EXPECT_EQ(raw().number("SELECT count(*) FROM sqlite_schema WHERE name = 'millrace_totals'"), 0);
  jobs->admin().resume();
  borrower worker(*jobs);
  std::vector<std::string> taken;
  ASSERT_TRUE(eventually([&] { return !(taken = worker.take(1)).empty(); }));
  worker.finish(taken[0]);
  worker->close();
  EXPECT_EQ(totals_in(*jobs).done, 1);
  EXPECT_EQ(raw().number("PRAGMA user_version"), 2);
}

TEST_F(a_queue_file, is_flushed_for_totals_neither_by_a_busy_worker_nor_by_one_with_none) {
  const auto jobs = open_queue(path);
  push_numbered(*jobs, "job", 2);
  borrower worker(*jobs);
  const std::vector<std::string> taken = worker.take();
  ASSERT_EQ(taken.size(), 2);
  flushes = 0;
  idle_through_a_report(worker);
  EXPECT_EQ(flushes, 0);
  worker.finish(taken[0]);
  EXPECT_EQ(totals_in(*jobs).done, 1);
  idle_through_a_report(worker);
  EXPECT_EQ(flushes, 1);
}

TEST_F(a_queue_file, that_is_locked_gets_the_totals_of_an_idle_worker_later) {
  const auto jobs = open_queue(path);
  push_numbered(*jobs, "job", 2);
  borrower worker(*jobs);
  for (const std::string& each : worker.take()) {
    worker.finish(each);
  }
  {
    auto rival = raw();
    const detail::sqlite::transaction lock(rival);
    idle_through_a_report(worker);
  }
  EXPECT_TRUE(eventually([&] { return worker.take().empty() && totals_in(*jobs).done == 2; }));
}

TEST_F(a_queue_file, has_its_reasons_counted_exactly_when_they_are_too_many_for_memory) {
  const auto jobs = open_queue(path);
  raw().run_script(
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)"
      " INSERT INTO dead SELECT i, 1, iif(i % 30000 = 7, 'thin', 'only ' || i) FROM n");
  EXPECT_THAT(detail::statistics_of(jobs->admin())->commonest_reasons(2),
              testing::ElementsAre(detail::message_group{"thin", 4, "7"},
                                   detail::message_group{"only 1", 1, "1"}));
}

}  // namespace
}  // namespace millrace::test
