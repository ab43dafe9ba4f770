#include "queues/sqlite/file_path.hpp"

#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include <sys/vfs.h>

#include "queues/not_found.hpp"
#include "queues/sqlite/errors.hpp"

namespace millrace::detail::sqlite {
namespace {

namespace fs = std::filesystem;

/// By the numbers that statfs gives them.
constexpr auto network_file_systems = std::to_array<std::pair<std::uint32_t, const char*>>({
    {0x00006969, "NFS"},
    {0x0000517b, "SMB"},
    {0xff534d42, "SMB"},
    {0xfe534d42, "SMB"},
    {0x00c36400, "Ceph"},
    {0x5346414f, "AFS"},
    {0x6b414653, "AFS"},
    {0x0bd00bd0, "Lustre"},
});

// The log's index is shared memory, which two machines can't share.
void require_local_disk(const fs::path& file, const fs::path& existing) {
  struct statfs disk{};
  ::statfs(existing.c_str(), &disk);
  const auto found = static_cast<std::uint32_t>(disk.f_type);
  for (const auto& [type, name] : network_file_systems) {
    if (type == found) {
      throw file_error(file, std::string("it is on ") + name +
                                 ", where SQLite can lose commits; keep it on a local disk");
    }
  }
}

void check_new_path(const fs::path& file) {
  if (file == ":memory:" || file.native().starts_with("file:")) {
    throw file_error(file,
                     "a queue is a file's path, and is never in memory or a URI as in SQLite; for "
                     "a file of this very name, put ./ before it");
  }
  const fs::path directory = fs::absolute(file).parent_path();
  if (std::error_code ignored; !fs::is_directory(directory, ignored)) {
    throw file_error(file, "its directory does not exist");
  }
  require_local_disk(file, directory);
}

}  // namespace

void check_path(const fs::path& file, bool create) {
  if (file.native().find('\0') != std::string::npos) {
    throw queue_error("the queue's path holds a NUL");
  }
  std::error_code error;
  const fs::file_status status = fs::status(file, error);
  if (status.type() == fs::file_type::not_found) {
    if (!create) {
      throw file_error<queue_not_found>(file, "no such file");
    }
    check_new_path(file);
  } else if (error) {
    throw file_error(file, error.message());
  } else if (fs::is_directory(status)) {
    throw file_error(file, "it is a directory, not a millrace queue");
  } else if (!fs::is_regular_file(status) || fs::file_size(file, error) == 1) {
    // SQLite's own VFS, and so any other program, takes a file of one byte for an empty database.
    throw file_error(file, "the file is not a millrace queue");
  } else {
    require_local_disk(file, file);
  }
}

}  // namespace millrace::detail::sqlite
