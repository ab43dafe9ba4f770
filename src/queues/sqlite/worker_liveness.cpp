#include "queues/sqlite/worker_liveness.hpp"

#include <filesystem>
#include <random>

#include "queues/sqlite/errors.hpp"
#include "queues/sqlite/vfs/lock_ranges.hpp"

namespace millrace::detail::sqlite {

worker_liveness::worker_liveness(file_handle& queue_file)
    : file_(queue_file),
      directory_(std::filesystem::path(queue_file.path()).parent_path(), O_RDONLY | O_DIRECTORY) {}

worker_liveness::~worker_liveness() {
  if (own_id_) {
    file_.unlock({.start = *own_id_});
  }
}

std::int64_t worker_liveness::register_worker() {
  const auto [first, count] = lock_ranges::workers;
  std::random_device entropy;
  const byte_range id{.start = first +
                               std::uniform_int_distribution<std::int64_t>(0, count - 1)(entropy)};
  if (!file_.try_lock(lock_type::shared, id) || !directory_.try_lock(lock_type::shared, id)) {
    throw locked_error(file_.path());
  }
  own_id_ = id.start;
  return id.start;
}

bool worker_liveness::is_alive(std::int64_t worker) const {
  if (worker == own_id_) {
    return true;  // A handle can't see its own locks.
  }
  const file_handle& locked = worker >= lock_ranges::workers.start ? file_ : directory_;
  return worker > 0 && locked.locked_by_others({.start = worker}) != lock_type::none;
}

bool worker_liveness::any_of_first_release() const {
  return directory_.locked_by_others({.start = 1, .length = lock_ranges::workers.start - 1}) !=
         lock_type::none;
}

}  // namespace millrace::detail::sqlite
