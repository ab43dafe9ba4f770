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
  if (wanted <= std::max<std::int64_t>(now.st_size, now.st_blocks * S_BLKSIZE)) {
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

void release(file_handle& database) {
  database.truncate(database.status().st_size);
}

void replenish(file_handle& database) noexcept {
  try {
    const std::int64_t size = database.status().st_size;
    std::int64_t spare = 0;
    for (std::int64_t step = usual(size); step >= block && spare < usual(size); step /= 2) {
      try {
        require(database, size, spare + step);
        spare += step;
      } catch (const space_error&) {  // NOLINT(bugprone-empty-catch): a smaller step may fit.
      }
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the next push insists.
  }
}

}  // namespace millrace::detail::sqlite::disk_reserve
