#include "port/thread_attributes.hpp"

#include <algorithm>

#include <pthread.h>

#ifdef __linux__
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace millrace::port {
#ifdef __linux__
namespace {

constexpr int io_priority_of_thread = 1;  // IOPRIO_WHO_PROCESS, which older headers lack.

}  // namespace
#endif

// On Linux these calls act on one thread, whatever POSIX says, and 0 names the caller.
thread_attributes::thread_attributes(std::size_t stack_size) noexcept : stack_size_(stack_size) {
  pthread_sigmask(SIG_SETMASK, nullptr, &blocked_signals_);
  std::fegetenv(&floating_point_);
#ifdef __linux__
  sched_getaffinity(0, sizeof cpus_, cpus_.data());
  policy_ = sched_getscheduler(0);
  sched_getparam(0, &scheduling_);
  niceness_ = getpriority(PRIO_PROCESS, 0);
  io_priority_ = syscall(SYS_ioprio_get, io_priority_of_thread, 0);
  timer_slack_ = prctl(PR_GET_TIMERSLACK);
  if ((policy_ & SCHED_RESET_ON_FORK) != 0) {  // The caller's privilege is not for its children.
    policy_ = scheduling_.sched_priority > 0 ? SCHED_OTHER : policy_ & ~SCHED_RESET_ON_FORK;
    scheduling_ = {};
    niceness_ = std::max(niceness_, 0);
  }
#endif
}

void thread_attributes::apply() const noexcept {
#ifdef __linux__
  // Only what differs is set, since a sandbox may end the process for any of these calls.
  const thread_attributes inherited(0);
  if (!CPU_EQUAL_S(sizeof cpus_, cpus_.data(), inherited.cpus_.data())) {
    sched_setaffinity(0, sizeof cpus_, cpus_.data());
  }
  if (policy_ != inherited.policy_ ||
      scheduling_.sched_priority != inherited.scheduling_.sched_priority) {
    pthread_setschedparam(pthread_self(), policy_, &scheduling_);
  }
  if (niceness_ != inherited.niceness_) {
    setpriority(PRIO_PROCESS, 0, niceness_);
  }
  if (io_priority_ != inherited.io_priority_) {
    syscall(SYS_ioprio_set, io_priority_of_thread, 0, io_priority_);
  }
  if (timer_slack_ != inherited.timer_slack_) {
    prctl(PR_SET_TIMERSLACK, static_cast<unsigned long>(timer_slack_));
  }
#endif
  std::fesetenv(&floating_point_);
  pthread_sigmask(SIG_SETMASK, &blocked_signals_, nullptr);
}

}  // namespace millrace::port
