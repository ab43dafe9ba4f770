#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "io/descriptor.hpp"

namespace millrace::test::soak {

/// A reading of the steady clock, which processes share.
using moment = std::chrono::nanoseconds;

inline moment now() {
  return std::chrono::steady_clock::now().time_since_epoch();
}

enum class event : std::int32_t {
  // A job's own. The value is the attempt.
  began,
  done,
  failed,
  busy,
  gave_up,  ///< By saying so, or by failing its last attempt.
  // The driver's calls. Only those that succeeded are recorded.
  pushed,   ///< The value is its delay in nanoseconds.
  refused,  ///< A push that added nothing.
  cancelled,
  promoted,
  revived,  ///< The value of this and of the next is the dead letter's attempt.
  purged,
  paused,
  resumed,
  rate_set,  ///< The value of this and of the next is the limit, or 0 for none.
  concurrency_set,
  killed,
  // A run need not have these.
  cut_off,    ///< The end of a job whose worker was killed.
  left_dead,  ///< A dead letter at the end, and its attempt.
};

inline bool ends_a_run(event what) {
  return (what > event::began && what <= event::gave_up) || what == event::cut_off;
}

struct record {
  event what = event::began;
  std::int32_t priority = 0;
  moment time = now();
  moment until{};           ///< A call took effect between `time` and this.
  std::int64_t number = 0;  ///< The message's body. Numbers rise in the order pushed.
  std::int64_t worker = 0;
  std::int64_t value = 0;
  std::int64_t key = 0;  ///< 0 for none, here and below.
  std::int64_t unique = 0;
};

/// A file to which any number of threads and processes add records.
class trace {
 public:
  explicit trace(std::string path);

  void add(const record& entry) const;

  /// All that has been added, by time. A killed worker's jobs are cut off at the kill. The
  /// command's handlers outlive it by a moment, and what they say then is left out, since nobody
  /// hears it.
  [[nodiscard]] std::vector<record> read() const;

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
  detail::descriptor file_;
};

}  // namespace millrace::test::soak
