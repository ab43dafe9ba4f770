#pragma once

#include <stdexcept>
#include <string>

namespace millrace {

/// A pool's answer to a request for a place.
enum class admission {
  accepted,
  full,       ///< No place was free, and the caller did not wait.
  timed_out,  ///< No place came free in time.
  cancelled,  ///< The caller's stop token ended the wait.
  shut_down,  ///< The pool takes no more work.
  too_heavy,  ///< The task weighs more than the whole byte budget, so waiting would not help.
};

/// Thrown by post, submit and reserve when the pool refuses. The callable is left untouched.
class rejected : public std::runtime_error {
 public:
  rejected(admission reason, const std::string& what) : runtime_error(what), reason_(reason) {}

  [[nodiscard]] admission reason() const noexcept { return reason_; }

 private:
  admission reason_;
};

/// Why a task was destroyed without having run.
enum class discard_reason {
  cancelled,    ///< future::cancel came first.
  dropped,      ///< An overflow policy or handler let it go.
  expired,      ///< It waited longer than pool_options::max_queue_wait.
  handed_back,  ///< shutdown_now returned it, and nobody ran it.
  not_due,      ///< The pool shut down before its delay had passed.
};

/// Thrown by future::get when the task will never run.
class discarded : public std::runtime_error {
 public:
  explicit discarded(discard_reason reason);

  [[nodiscard]] discard_reason reason() const noexcept { return reason_; }

 private:
  discard_reason reason_;
};

}  // namespace millrace
