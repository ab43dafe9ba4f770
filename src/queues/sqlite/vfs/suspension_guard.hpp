#pragma once

namespace millrace::detail::sqlite {

/// While any exists, Ctrl-Z and its kin (SIGTSTP, SIGTTIN and SIGTTOU) wait. The process stops when
/// the last one ends, so it never sleeps on a lock that other processes need.
///
/// Blocking the signals would not do, since any thread may take them. They are caught instead, only
/// for this long, and only if the program has left them their default action.
///
/// Thread safety: it ends on the thread that made it. Guards may nest.
class suspension_guard {
 public:
  /// If a stop is waiting, this lets it happen first.
  suspension_guard();
  ~suspension_guard();

  suspension_guard(const suspension_guard&) = delete;
  suspension_guard& operator=(const suspension_guard&) = delete;
};

}  // namespace millrace::detail::sqlite
