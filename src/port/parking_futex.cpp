// Parking on Linux.

#include <algorithm>
#include <climits>

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "port/port.hpp"

namespace millrace::port {

static_assert(sizeof(atomic<std::uint32_t>) == sizeof(std::uint32_t));

void park(const atomic<std::uint32_t>& word, std::uint32_t expected, time_point deadline) noexcept {
  // The call's own layout, which differs from timespec where a 32-bit system has a 64-bit time_t.
  struct {
    long seconds;
    long nanoseconds;
  } limit{};
  if (deadline != never) {
    const std::chrono::nanoseconds left = deadline - now();
    if (left.count() <= 0) {
      return;
    }
    limit.seconds =
        static_cast<long>(std::min<std::int64_t>(left.count() / std::nano::den, INT_MAX));
    limit.nanoseconds = static_cast<long>(left.count() % std::nano::den);
  }
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, expected, deadline == never ? nullptr : &limit);
}

void unpark(const atomic<std::uint32_t>* word) noexcept {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void unpark_one(const atomic<std::uint32_t>* word) noexcept {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

}  // namespace millrace::port
