#include "queues/sqlite/write_scheduler.hpp"

#include <algorithm>
#include <memory>

#include "queues/sqlite/polling.hpp"
#include "queues/sqlite/vfs/lock_ranges.hpp"

namespace millrace::detail::sqlite {
namespace {

using std::chrono::microseconds;

/// It also bounds the harm of a clock that is set back.
constexpr microseconds longest_pause = std::chrono::seconds(1);

/// The byte that stands for this moment. Containers can have steady clocks of their own.
std::int64_t present_byte() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  return lock_ranges::pause_ends.start + std::chrono::floor<microseconds>(now).count();
}

}  // namespace

bool write_scheduler::lock_for_worker(wal_index::pin& lock, std::chrono::milliseconds timeout) {
  const auto attempt = [&] { return lock.try_lock(files_.index(), wal_index::writer); };
  if (attempt()) {
    return true;
  }
  const auto withdraw = [](file_handle* file) { file->unlock(lock_ranges::worker_waiting); };
  const std::unique_ptr<file_handle, decltype(withdraw)> waiting(&files_.database());
  return waiting->try_lock(lock_type::shared, lock_ranges::worker_waiting) &&
         poll_for(timeout, attempt);
}

bool write_scheduler::lock_for_pusher(wal_index::pin& lock, std::chrono::milliseconds timeout) {
  return poll_for(timeout, [&] {
    return !pushes_are_paused() && lock.try_lock(files_.index(), wal_index::writer);
  });
}

void write_scheduler::yield_to_workers(clock::time_point start) {
  file_handle& file = files_.database();
  if (file.locked_by_others(lock_ranges::worker_waiting) == lock_type::none) {
    return;
  }
  const auto pause = std::chrono::floor<microseconds>(2 * (clock::now() - start));
  const std::int64_t ends = present_byte() + std::min(pause, longest_pause).count();
  file.unlock(lock_ranges::pause_ends);
  if (file.try_lock(lock_type::shared, {.start = ends})) {
    own_pause_ends_ = ends;
  }
}

bool write_scheduler::pushes_are_paused() const {
  const byte_range ahead{.start = present_byte() + 1, .length = longest_pause.count()};
  return (own_pause_ends_ >= ahead.start && own_pause_ends_ < ahead.start + ahead.length) ||
         files_.database().locked_by_others(ahead) != lock_type::none;
}

}  // namespace millrace::detail::sqlite
