#include "queues/system_calls.hpp"

#include <csignal>

#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace {

int flush(long call, int descriptor) {
  ++millrace::test::flushes;
  if (const std::function<void()> hook = millrace::test::during_flush) {  // It may replace itself.
    hook();
  }
  return static_cast<int>(::syscall(call, descriptor));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int fsync(int descriptor) {
  return flush(SYS_fsync, descriptor);
}

extern "C" int fdatasync(int descriptor) {
  return flush(SYS_fdatasync, descriptor);
}

extern "C" ssize_t pwrite(int descriptor, const void* data, std::size_t size, off_t offset) {
  using millrace::test::failing_disk;
  if (--failing_disk::writes_left < 0) {
    if (failing_disk::cause == 0) {
      ::raise(SIGKILL);
    }
    errno = failing_disk::cause;
    return -1;
  }
  return ::syscall(SYS_pwrite64, descriptor, data, size, offset);
}

extern "C" int statfs(const char* path, struct statfs* facts) noexcept {
  const auto result = static_cast<int>(::syscall(SYS_statfs, path, facts));
  if (millrace::test::file_system_type != 0) {
    facts->f_type = millrace::test::file_system_type;
  }
  return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
