#include "queues/sqlite/vfs/disk_reserve.hpp"

#include <algorithm>

#include <sys/resource.h>

#include "queues/sqlite/errors.hpp"

namespace millrace::detail::sqlite::disk_reserve {
namespace {

constexpr std::int64_t block = 4096;
constexpr std::int64_t most = std::int64_t{4} << 20;

std::int64_t file_size_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  return static_cast<std::int64_t>(std::min<rlim_t>(limit.rlim_cur, INT64_MAX));
}

std::int64_t spare_in(const struct stat& file) {
  return std::max<std::int64_t>((file.st_blocks * S_BLKSIZE) - file.st_size, 0);
}

void release(file_handle& database) {
  database.truncate(database.status().st_size);
}

}  // namespace

std::int64_t usual(std::int64_t size) {
  return std::clamp(size / 8, 2 * least, most);
}

void require(file_handle& database, std::int64_t size, std::int64_t spare) {
  // The limit is for each file, so the log has no claim on the database's share.
  const std::int64_t limit = file_size_limit();
  if (size > limit - std::min(spare, limit / 8)) {
    throw_errno(database.path(), "extend", EFBIG);
  }
  const std::int64_t wanted = std::min(size + spare, limit);
  const struct stat now = database.status();
  if (wanted <= now.st_size + spare_in(now)) {
    return;
  }
  while (::fallocate(database.descriptor(), FALLOC_FL_KEEP_SIZE, now.st_size,
                     wanted - now.st_size) != 0) {
    if (errno == EOPNOTSUPP) {
      return;
    }
    if (errno != EINTR) {
      throw_errno(database.path(), "extend");
    }
  }
}

release_scope::release_scope(file_handle& database)
    : database_(database), spare_(spare_in(database.status())) {
  release(database_);
}

release_scope::~release_scope() {
  replenish(database_, spare_);
}

void trim(file_handle& database) {
  release(database);
  replenish(database);
}

void replenish(file_handle& database, std::int64_t spare) noexcept {
  try {
    const std::int64_t size = database.status().st_size;
    const std::int64_t wanted = std::max(spare, usual(size));
    std::int64_t taken = 0;
    for (std::int64_t step = wanted; step >= block && taken < wanted; step /= 2) {
      try {
        require(database, size, taken + step);
        taken += step;
      } catch (const space_error&) {  // NOLINT(bugprone-empty-catch): a smaller step may fit.
      }
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next push insists.
  }
}

}  // namespace millrace::detail::sqlite::disk_reserve
