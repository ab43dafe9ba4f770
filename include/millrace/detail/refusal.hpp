#pragma once

#include <string>

#include <millrace/outcomes.hpp>

namespace millrace::detail {

/// The exception for a request that got no place. `remark` is added to its text.
inline rejected refusal(const std::string& pool, admission reason, const char* remark = "") {
  const char* cause = " has been shut down";
  if (reason == admission::full) {
    cause = " is full";
  } else if (reason == admission::cancelled) {
    cause = " had no place before the wait was cancelled";
  } else if (reason == admission::too_heavy) {
    cause = " has a byte_budget less than the task's weight";
  }
  return {reason, "millrace: pool '" + pool + "'" + cause + remark};
}

}  // namespace millrace::detail
