#pragma once

// pthread_exit and pthread_cancel end a thread by unwinding its stack. `catch (...)` sees that as
// an exception, but the process aborts unless it is rethrown.

#include <exception>

namespace millrace::detail {

/// For a `catch (...)` around the user's code: the exception, unless it is the thread's end, which
/// this rethrows.
inline std::exception_ptr caught_exception() {
  std::exception_ptr error = std::current_exception();
  if (!error) {
    throw;
  }
  return error;
}

/// What a task is taken to have thrown if its thread ended inside it.
std::exception_ptr thread_exit_error() noexcept;

}  // namespace millrace::detail
