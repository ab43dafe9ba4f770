#pragma once

namespace millrace {

/// Why a queue has no further message for a worker.
enum class shortage {
  unknown,      ///< The queue can't tell.
  none,         ///< It has one.
  empty,        ///< No message is waiting.
  key,          ///< Those that wait are behind others of their key.
  rate,         ///< The rate that workers share is used up.
  concurrency,  ///< As many are in flight as the limit that workers share allows.
  paused,
  time,  ///< Those that wait are not due.
};

}  // namespace millrace
