#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include <millrace/pool_options.hpp>

#include "handlers/handler_pool.hpp"
#include "handlers/start_pacer.hpp"
#include "jobs/job_executor.hpp"
#include "jobs/job_options.hpp"

namespace millrace::cli {

/// Gives each message to a handler that stays alive, as a line of JSON, and takes a line in answer.
///
/// Invariant: a handler that does anything but answer is ended, so that nothing it says later can
/// be taken for the answer to another message.
class persistent_executor final : public job_executor {
 public:
  /// The first three and `stop` are as for handler_pool.
  persistent_executor(const job_command& command, launcher& starter, console_writer& console,
                      job_options options, const rate_limit& rate, const staged_stop& stop);

  [[nodiscard]] job_report execute(const message& job, const std::stop_token& stop) override;

  /// Live handlers count too, with their processes.
  [[nodiscard]] std::chrono::nanoseconds cpu_time() override;

 private:
  [[nodiscard]] std::optional<job_report> try_on(handler_slot& slot, const message& job,
                                                 std::string_view request,
                                                 const std::stop_token& stop);
  [[nodiscard]] handler_reply ask(handler_slot& slot, std::string_view request,
                                  const std::stop_token& stop);
  [[nodiscard]] handler_reply await_first_answer(handler_process& handler,
                                                 const std::stop_token& stop);
  [[nodiscard]] std::string cause_of_silence(bool is_unread, bool has_answered) const;
  [[nodiscard]] job_report fail(handler_slot& slot, const std::string& cause, interval patience,
                                const std::stop_token& stop);
  void replace(handler_slot& slot, std::string_view printed, const std::stop_token& stop);

  launcher& launcher_;
  job_options options_;
  std::optional<start_pacer> pacer_;
  handler_pool handlers_;
  std::atomic_flag hinted_at_flushing_;  // Orders nothing.

  std::mutex cpu_mutex_;
  std::chrono::nanoseconds cpu_time_{};  // Guarded by cpu_mutex_.
};

}  // namespace millrace::cli
