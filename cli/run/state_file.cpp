#include "run/state_file.hpp"

#include <array>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <string_view>
#include <utility>

#include <fmt/core.h>

#include "text.hpp"

namespace millrace::cli {
namespace {

namespace sqlite = detail::sqlite;

constexpr int format = 1;
constexpr std::string_view application_id = "MLRS";

constexpr const char* schema = R"(
  PRAGMA application_id = 0x4D4C5253;
  PRAGMA user_version = 1;
  CREATE TABLE runs (run INTEGER PRIMARY KEY, command BLOB NOT NULL);
  CREATE TABLE successes (
    job BLOB NOT NULL, run INTEGER NOT NULL, count INTEGER NOT NULL, PRIMARY KEY (job, run)
  ) WITHOUT ROWID;
)";

// A run that has just been killed lets go of its lock as it dies.
constexpr std::chrono::seconds time_for_another_run{1};

sqlite::file_label label_of(const std::string& path) {
  return {path, "state file"};
}

// Before SQLite sees it, since opening another database would write that one's log back into it.
std::filesystem::path empty_or_ours(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::file_status kind = std::filesystem::status(path, ignored);
  if (!std::filesystem::exists(kind)) {
    return path;
  }
  if (std::filesystem::is_regular_file(kind)) {
    constexpr std::size_t id_offset = 68;  // In SQLite's header.
    std::array<char, id_offset + application_id.size()> header{};
    const auto size = std::ifstream(path).read(header.data(), header.size()).gcount();
    if (size == 0 || std::string_view(header.data(), header.size()).ends_with(application_id)) {
      return path;
    }
  }
  throw sqlite::file_error(label_of(path), "the file is not a millrace state file");
}

}  // namespace

state_file::state_file(const std::string& path, std::string command)
    : command_(std::move(command)), db_(empty_or_ours(path), label_of(path)) {
  // Each success writes a page, so they are small.
  db_.run_script("PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = 1024");
  try {
    lock_and_check();
  } catch (const sqlite::busy_error&) {
    db_.fail("another run is using it");
  }
  db_.run_script(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 4000");
}

void state_file::lock_and_check() {
  sqlite::transaction locked(db_, time_for_another_run);
  const std::int64_t found = db_.number("PRAGMA user_version");
  if (found == 0) {
    db_.run_script(schema);
  } else if (found > format) {
    db_.fail(fmt::format("it has format {}, and this millrace knows only {}; use a later one",
                         found, format));
  }
  run_ = db_.first("SELECT max(run) FROM runs").value_or(0) + 1;
  if (const std::string earlier = db_.bytes("SELECT command FROM runs WHERE run = ?", run_ - 1);
      run_ > 1 && earlier != command_) {
    db_.fail(
        fmt::format("it was made for another command: {}; run that, or name another file, or "
                    "delete this one to start afresh",
                    printable(earlier)));
  }
  locked.commit();
}

void state_file::begin_run() {
  const std::scoped_lock lock(mutex_);
  db_.run("INSERT INTO runs VALUES (?, ?)", run_, sqlite::blob{command_});
}

std::uint64_t state_file::successes_in_earlier_runs(const job_identity& job) {
  if (run_ == 1) {
    return 0;
  }
  const std::scoped_lock lock(mutex_);
  return static_cast<std::uint64_t>(
      db_.first("SELECT sum(count) FROM successes WHERE job = ? AND run < ?",
                sqlite::blob{job.bytes()}, run_)
          .value_or(0));
}

void state_file::record_success(const job_identity& job) {
  const std::scoped_lock lock(mutex_);
  db_.run("INSERT INTO successes VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1",
          sqlite::blob{job.bytes()}, run_);
}

}  // namespace millrace::cli
