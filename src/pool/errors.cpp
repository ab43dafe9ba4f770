// The exceptions that the public headers throw, kept out of line.

#include <stdexcept>

#include <millrace/detail/callable.hpp>
#include <millrace/detail/thread_exit.hpp>
#include <millrace/future.hpp>
#include <millrace/outcomes.hpp>
#include <millrace/task_key.hpp>

namespace millrace {
namespace {

const char* explain(discard_reason reason) noexcept {
  switch (reason) {
    case discard_reason::cancelled:
      return "millrace: the task was cancelled before it started";
    case discard_reason::dropped:
      return "millrace: the task was dropped by the overflow policy";
    case discard_reason::expired:
      return "millrace: the task expired, having waited longer than max_queue_wait";
    case discard_reason::not_due:
      return "millrace: the pool was shut down before the task was due";
    case discard_reason::handed_back:
      break;
  }
  return "millrace: the task was handed back by shutdown_now and never run";
}

}  // namespace

discarded::discarded(discard_reason reason) : runtime_error(explain(reason)), reason_(reason) {}

std::exception_ptr detail::thread_exit_error() noexcept {
  try {
    throw std::runtime_error(
        "millrace: the task's thread was ended by pthread_exit or pthread_cancel");
  } catch (...) {
    return std::current_exception();
  }
}

void detail::throw_empty_callable() {
  throw std::invalid_argument("millrace: the task is an empty function");
}

void detail::throw_null_key() {
  throw std::invalid_argument("millrace: key is a null pointer");
}

void detail::throw_empty_future() {
  throw std::logic_error(
      "millrace: the future is empty: it was never set, or moved from, or spent by get");
}

}  // namespace millrace
