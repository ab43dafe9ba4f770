#pragma once

#include <chrono>

#include "queues/settlement_tally.hpp"
#include "queues/sqlite/connection.hpp"

// The file's settlement_totals. The first report makes their table, and until then they are zero.
namespace millrace::detail::sqlite {

[[nodiscard]] settlement_totals read_totals(database& db);

/// Adds a worker's settlements to the totals. While it is busy they go with a commit that it makes
/// anyway, so they cost no flush.
///
/// Thread safety: one thread at a time.
class totals_reporter {
 public:
  /// For the body of a write that makes these settlements. If the write fails, the next try leaves
  /// the report out, since that may be what did not fit.
  void join_commit(database& db, const settlement_totals& settled);

  /// For when that write has succeeded.
  void committed();

  /// Has the next commit take the report, however recent the last was.
  void hasten() { next_report_ = {}; }

  /// As report_alone, without waiting, if there has been no commit for a while.
  void report_if_quiet(connection& file);

  /// Makes a commit for what is unreported, if anything is. A failure leaves that for later.
  void report_alone(connection& file, std::chrono::milliseconds timeout);

 private:
  using clock = std::chrono::steady_clock;

  settlement_totals unreported_;
  settlement_totals unreported_after_commit_;
  clock::time_point next_report_ = clock::now() + totals_report_period;
  clock::time_point quiet_at_;
};

}  // namespace millrace::detail::sqlite
