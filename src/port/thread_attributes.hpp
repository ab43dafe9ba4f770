#pragma once

#include <array>
#include <cfenv>
#include <csignal>
#include <cstddef>

#include <sched.h>

namespace millrace::port {

/// A stack size, and what a new thread would otherwise inherit from whichever thread started it:
/// the signal mask and the floating-point environment, and on Linux the CPU affinity, scheduling
/// policy, niceness, I/O priority and timer slack.
class thread_attributes {
 public:
  /// Those of the calling thread. A stack size of 0 is the default size.
  explicit thread_attributes(std::size_t stack_size) noexcept;

  [[nodiscard]] std::size_t stack_size() const noexcept { return stack_size_; }

  /// Gives them to the calling thread, but for any that the system refuses: without privilege a
  /// thread can't raise its own priority.
  void apply() const noexcept;

 private:
  std::size_t stack_size_;
  sigset_t blocked_signals_{};
  std::fenv_t floating_point_{};
#ifdef __linux__
  std::array<cpu_set_t, 8> cpus_{};  // Room for the most CPUs that Linux can be built for.
  int policy_ = SCHED_OTHER;
  sched_param scheduling_{};
  int niceness_ = 0;
  long io_priority_ = 0;
  int timer_slack_ = 0;
#endif
};

}  // namespace millrace::port
