#pragma once

#include <chrono>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>
#include <thread>

#include <millrace/thread_pool.hpp>

#include "handlers/handler_process.hpp"
#include "worker/staged_stop.hpp"

namespace millrace::cli {

/// Room for one handler, which remembers how those before it fared.
struct handler_slot {
  std::unique_ptr<handler_process> handler{};
  bool has_answered = false;  ///< The present one.
  unsigned failures = 0;      ///< Since the last answer.
  std::chrono::steady_clock::time_point failed_at{};
};

/// Keeps the handlers while they have no message, and starts and ends them. They belong to no
/// thread of the jobs' pool, as those come and go.
///
/// Invariant: there are no more slots than were ever borrowed at once.
///
/// Thread safety: every member may be called from any thread.
class handler_pool {
 public:
  /// The use of a slot, until it is destroyed.
  class loan {
   public:
    explicit loan(handler_pool& from);
    ~loan();

    loan(const loan&) = delete;
    loan& operator=(const loan&) = delete;

    [[nodiscard]] handler_slot& slot() { return borrowed_.front(); }

   private:
    handler_pool& pool_;
    std::list<handler_slot> borrowed_;
  };

  /// What it refers to must outlive it.
  handler_pool(const job_command& command, launcher& starter, console_writer& console,
               job_limits limits, const staged_stop& stop);

  /// Ends every handler's input, and waits for them all, for as long as the stop allows.
  ~handler_pool();

  handler_pool(const handler_pool&) = delete;
  handler_pool& operator=(const handler_pool&) = delete;

  /// Gives an empty slot a handler, after the back-off that its failures call for, unless `stop`
  /// comes first. Throws start_error if no process can be created.
  void start(handler_slot& slot, const std::stop_token& stop);

  /// Empties a slot. Its handler has `patience` to exit by itself.
  [[nodiscard]] job_outcome end(handler_slot& slot, interval patience, const std::stop_token& stop);

 private:
  void tend_idle();
  void end_for_good(handler_slot& slot, const std::stop_token& stop);

  const job_command& command_;
  launcher& launcher_;
  console_writer& console_;
  job_limits limits_;
  const staged_stop& stop_;
  daemon_output daemons_;
  // The kernel kills a process when the thread that started it ends, and this one stays.
  thread_pool parent_{{.name = "handlers", .max_threads = 1, .prestart = true}};

  std::mutex mutex_;
  std::list<handler_slot> idle_;  // Guarded by mutex_. Those with a handler come first.

  std::jthread tending_;
};

}  // namespace millrace::cli
