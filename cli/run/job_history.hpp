#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <millrace/queue.hpp>

#include "queues/sqlite/database.hpp"
#include "run/job_identity.hpp"
#include "run/run_request.hpp"
#include "run/state_file.hpp"

namespace millrace::cli {

/// Decides which messages of the input still need to run. Its memory does not grow with them.
///
/// Of identical lines, as many are passed over as have succeeded before, so that neither their
/// order nor new ones matter.
///
/// Thread safety: one thread at a time may judge, and any may record.
class job_history {
 public:
  enum class standing { to_run, done_before, duplicate };

  struct judgement {
    standing found = standing::to_run;
    job_identity identity{};
  };

  /// If the command uses a job's number, the same line in another place is another job.
  job_history(const run_request& request, bool numbers_matter);

  /// For each message in turn.
  [[nodiscard]] judgement judge(const message& next, std::uint64_t number);

  void record_success(const job_identity& job);

 private:
  [[nodiscard]] std::uint64_t count_sighting(const job_identity& job);

  bool numbers_matter_;
  bool has_begun_ = false;
  std::optional<state_file> state_;
  std::optional<detail::sqlite::database> sightings_;
};

}  // namespace millrace::cli
