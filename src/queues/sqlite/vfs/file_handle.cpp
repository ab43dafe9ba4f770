#include "queues/sqlite/vfs/file_handle.hpp"

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include <pthread.h>
#include <unistd.h>

#include "queues/sqlite/errors.hpp"

namespace millrace::detail::sqlite {
namespace {

static_assert(sizeof(off_t) == sizeof(std::int64_t), "locks lie far past the end of a file");

constexpr byte_range whole_file{.start = 0, .length = 0};

template <class Call>
auto uninterrupted(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) {
    result = call();
  }
  return result;
}

struct flock lock_request(lock_type type, byte_range bytes) {
  struct flock lock{};
  lock.l_type = static_cast<short>(type);
  lock.l_whence = SEEK_SET;
  lock.l_start = bytes.start;
  lock.l_len = bytes.length;
  return lock;
}

file_id id_of(const struct stat& status) {
  return {.device = status.st_dev, .inode = status.st_ino};
}

std::optional<file_id> id_at(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 ? std::optional(id_of(status)) : std::nullopt;
}

bool leads_to(int descriptor, file_id file) {
  struct stat status{};
  return ::fstat(descriptor, &status) == 0 && id_of(status) == file;
}

/// The descriptors of every handle in the process.
///
/// To close any descriptor of a file drops the process's POSIX locks on it, and the program may
/// have the queue open with SQLite too. So while anybody locks a database file, a descriptor that
/// is done with stays open, as idle, and serves the next handle on that file.
struct open_files {
  struct idle_file {
    int descriptor;
    file_id id;
  };

  std::mutex mutex;  // Guards the rest, and is held across each fork.
  std::vector<int*> in_use;
  std::vector<idle_file> idle;  // It has the capacity for those in use too.

  static open_files& instance() {
    // Never destroyed, since a queue may be a static object and a fork can come at any time.
    static open_files* const only = [] {
      auto* const made = new open_files;
      pthread_atfork([] { instance().mutex.lock(); }, [] { instance().mutex.unlock(); },
                     [] { instance().close_all_and_unlock(); });
      return made;
    }();
    return *only;
  }

  void close_all_and_unlock() {
    for (int* each : in_use) {
      ::close(std::exchange(*each, -1));
    }
    for (const idle_file& each : idle) {
      ::close(each.descriptor);
    }
    in_use.clear();
    idle.clear();
    mutex.unlock();
  }

  void close_unlocked() {
    std::erase_if(idle, [](const idle_file& each) {
      if (!leads_to(each.descriptor, each.id)) {
        return true;
      }
      struct flock obstacle = lock_request(lock_type::exclusive, whole_file);
      ::fcntl(each.descriptor, F_OFD_GETLK, &obstacle);
      if (obstacle.l_type == F_UNLCK) {
        ::close(each.descriptor);
      }
      return obstacle.l_type == F_UNLCK;
    });
  }

  /// -1 if there is none.
  int take_idle(const std::string& path) {
    close_unlocked();
    const auto found = std::ranges::find(
        idle, id_at(path), [](const idle_file& each) { return std::optional(each.id); });
    if (found == idle.end()) {
      return -1;
    }
    const int descriptor = found->descriptor;
    idle.erase(found);
    return descriptor;
  }
};

int open_file(const std::string& path, int flags, mode_t mode) {
  // A queue that took the number of a closed standard stream would be printed into.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) {
      ::open("/dev/null", O_RDONLY);
    }
  }
  const int opened = uninterrupted([&] { return ::open(path.c_str(), flags | O_CLOEXEC, mode); });
  if (opened >= 0) {
    return opened;
  }
  if ((errno == EACCES || errno == EROFS) && (flags & O_RDWR) != 0) {
    throw file_error(path, id_at(path) ? "the file is read-only" : "its directory is read-only");
  }
  throw_errno(path, "open");
}

}  // namespace

file_handle::file_handle(std::string path, int flags, mode_t mode)
    : path_(std::move(path)), writable_((flags & O_RDWR) != 0) {
  open_files& files = open_files::instance();
  const std::scoped_lock lock(files.mutex);
  files.in_use.reserve(files.in_use.size() + 1);
  files.idle.reserve(files.idle.size() + files.in_use.size() + 1);
  descriptor_ = writable_ ? files.take_idle(path_) : -1;
  if (descriptor_ < 0) {
    descriptor_ = open_file(path_, flags, mode);
  }
  struct stat opened{};
  ::fstat(descriptor_, &opened);
  id_ = id_of(opened);
  files.in_use.push_back(&descriptor_);
}

file_handle::file_handle(std::string path, const file_handle& model)
    : file_handle(std::move(path), O_RDWR | O_CREAT | O_NOFOLLOW,
                  model.status().st_mode & ACCESSPERMS) {
  if (status().st_size == 0) {
    // Whoever may use the model must be able to use this, whatever its maker's umask and user.
    const struct stat wanted = model.status();
    ::fchmod(descriptor_, wanted.st_mode & ACCESSPERMS);
    std::ignore = ::fchown(descriptor_, wanted.st_uid, wanted.st_gid);
  }
}

file_handle::~file_handle() {
  open_files& files = open_files::instance();
  const std::scoped_lock lock(files.mutex);
  std::erase(files.in_use, &descriptor_);
  if (!still_open()) {
    return;
  }
  // Closing is not enough while a child that is being spawned has a copy of the descriptor.
  unlock(whole_file);
  if (writable_ && in_place()) {
    files.idle.push_back({.descriptor = descriptor_, .id = id_});
  } else {
    ::close(descriptor_);
  }
  files.close_unlocked();
}

bool file_handle::still_open() const {
  return leads_to(descriptor_, id_);
}

bool file_handle::in_place() const {
  return id_at(path_) == id_;
}

struct stat file_handle::status() const {
  struct stat now{};
  if (::fstat(descriptor_, &now) != 0) {
    throw_errno(path_, "examine");
  }
  return now;
}

std::size_t file_handle::read(std::span<char> buffer, std::int64_t offset) const {
  std::span<char> rest = buffer;
  while (!rest.empty()) {
    const ssize_t count =
        uninterrupted([&] { return ::pread(descriptor_, rest.data(), rest.size(), offset); });
    if (count < 0) {
      throw_errno(path_, "read");
    }
    if (count == 0) {
      break;
    }
    rest = rest.subspan(static_cast<std::size_t>(count));
    offset += count;
  }
  std::ranges::fill(rest, '\0');
  return buffer.size() - rest.size();
}

void file_handle::write(std::span<const char> bytes, std::int64_t offset) {
  while (!bytes.empty()) {
    const ssize_t count =
        uninterrupted([&] { return ::pwrite(descriptor_, bytes.data(), bytes.size(), offset); });
    if (count < 0) {
      throw_errno(path_, "write to");
    }
    bytes = bytes.subspan(static_cast<std::size_t>(count));
    offset += count;
  }
}

void file_handle::truncate(std::int64_t size) {
  if (uninterrupted([&] { return ::ftruncate(descriptor_, size); }) != 0) {
    throw_errno(path_, "truncate");
  }
}

void file_handle::sync() {
  if (uninterrupted([&] { return ::fdatasync(descriptor_); }) != 0) {
    throw_errno(path_, "flush");
  }
}

void file_handle::sync_name() const {
  const file_handle directory(std::filesystem::path(path_).parent_path(), O_RDONLY | O_DIRECTORY);
  if (uninterrupted([&] { return ::fsync(directory.descriptor_); }) != 0 && errno != EINVAL) {
    throw_errno(directory.path_, "flush");
  }
}

bool file_handle::try_lock(lock_type type, byte_range bytes) {
  struct flock request = lock_request(type, bytes);
  if (uninterrupted([&] { return ::fcntl(descriptor_, F_OFD_SETLK, &request); }) == 0) {
    return true;
  }
  if (errno != EAGAIN && errno != EACCES) {
    throw_errno(path_, "lock");
  }
  return false;
}

void file_handle::unlock(byte_range bytes) noexcept {
  struct flock request = lock_request(lock_type::none, bytes);
  ::fcntl(descriptor_, F_OFD_SETLK, &request);
}

lock_type file_handle::locked_by_others(byte_range bytes) const {
  struct flock obstacle = lock_request(lock_type::exclusive, bytes);
  if (::fcntl(descriptor_, F_OFD_GETLK, &obstacle) != 0) {
    throw_errno(path_, "test the locks on");
  }
  return static_cast<lock_type>(obstacle.l_type);
}

}  // namespace millrace::detail::sqlite
