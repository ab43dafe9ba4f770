#include "queues/sqlite/connection.hpp"

#include <random>
#include <string>
#include <tuple>

#include <sqlite3.h>

#include "queues/sqlite/polling.hpp"
#include "queues/sqlite/vfs/disk_reserve.hpp"
#include "queues/sqlite/vfs/vfs.hpp"

namespace millrace::detail::sqlite {
namespace {

using checkpoint_mode = database::checkpoint_mode;
using phase = log_stamp::phase_type;

// Lengths of the write-ahead log, in pages of 4 KiB.
constexpr std::uint32_t frames_to_copy = 1000;
constexpr std::uint32_t frames_to_restart = 2000;

/// How long a checkpoint waits for readers, while every writer waits for it.
constexpr std::chrono::milliseconds checkpoint_timeout{200};

void set_checkpoint_on_close(database& db, bool wanted) {
  sqlite3_db_config(db.handle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, wanted ? 0 : 1, nullptr);
}

/// For a step whose failure loses nothing, and must not be taken for that of a commit.
template <class Step>
void ignoring_failure(Step step) noexcept {
  try {
    step();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

std::uint64_t new_token() {
  std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>(1)(entropy);
}

}  // namespace

connection::connection(const std::filesystem::path& file, const queue_options& options)
    : commits_are_synced_(options.sync),
      db_(std::make_unique<database>(file, options.create, vfs::name())),
      files_(vfs::file_of(db_->handle())),
      guard_(files_, options),
      scheduler_(files_) {
  // No checkpoint happens without a check of the files just before it.
  sqlite3_wal_autocheckpoint(db_->handle(), 0);
  set_checkpoint_on_close(*db_, false);
}

connection::~connection() {
  if (inherited()) {
    std::ignore = db_.release();  // Its files, and the memory that it had mapped, are the parent's.
    return;
  }
  ignoring_failure([this] {
    require_intact();
    set_checkpoint_on_close(*db_, files_.has_index());
  });
}

database& connection::db() {
  require_not_inherited();
  return *db_;
}

void connection::require_not_inherited() const {
  if (inherited()) {
    db_->fail("a forked child can't use its parent's subscription");
  }
}

void connection::require_intact() {
  require_not_inherited();
  try {
    guard_.check();
  } catch (const queue_error&) {
    // This makes a moved file whole, and keeps its log from whatever file takes its place.
    ignoring_failure([this] {
      std::ignore = poll_for(checkpoint_timeout, [this] {
        return !guard_.log_is_orphaned() ||
               db_->checkpoint(checkpoint_mode::truncate, checkpoint_timeout);
      });
    });
    throw;
  }
}

void connection::write(purpose why, std::chrono::milliseconds timeout,
                       const std::function<void()>& body) {
  require_not_inherited();
  write_scheduler::clock::time_point start;
  const auto yield = [&] {
    if (why != purpose::work) {
      scheduler_.yield_to_workers(start);
    }
  };
  {
    wal_index::pin writing;
    if (!(why == purpose::work ? scheduler_.lock_for_worker(writing, timeout)
                               : scheduler_.lock_for_pusher(writing, timeout))) {
      throw locked_error(file().path());
    }
    start = write_scheduler::clock::now();
    require_intact();
    commit_making_room(why, body);
    ignoring_failure(yield);
  }
  ignoring_failure([&] {
    if (shorten_log()) {
      yield();
    }
  });
}

// The steps give up ever more space, which some other program may take before we can.
void connection::commit_making_room(purpose why, const std::function<void()>& body) {
  const auto fits = [&] {
    try {
      commit(why, body);
      return true;
    } catch (const space_error&) {
      return false;
    }
  };
  if (fits() || (db_->checkpoint(checkpoint_mode::restart, checkpoint_timeout) && fits())) {
    return;
  }
  wal_index::pin no_checkpoint;
  const auto empty_log = [&] {
    return db_->checkpoint(checkpoint_mode::truncate, checkpoint_timeout);
  };
  const bool emptied =
      no_checkpoint.try_lock(files_.index(), wal_index::checkpointer) && empty_log();
  if (why == purpose::push) {
    try {
      return commit(why, body);
    } catch (const space_error&) {
      if (emptied && empty_log()) {
        disk_reserve::trim(file());
      }
      throw;
    }
  }
  if (!emptied) {
    throw file_error<busy_error>(file().path(),
                                 "the disk is full, and another process is reading the log");
  }
  const disk_reserve::release_scope making_room(file());
  commit(why, body);
}

void connection::commit(purpose why, const std::function<void()>& body) {
  wal_index::pin no_checkpoint;
  const std::optional<log_stamp> stamp = prepare_stamp(no_checkpoint);

  transaction change(*db_);
  const std::int64_t size_before = why == purpose::push ? 0 : size();
  body();
  if (stamp) {
    // This changes nothing, but takes the header into the log.
    db_->run_script("PRAGMA application_id = " +
                    std::to_string(db_->number("PRAGMA application_id")));
  }
  if (const std::int64_t now = size(); now > size_before) {
    disk_reserve::require(file(), now,
                          why == purpose::push ? disk_reserve::usual(now) : disk_reserve::least);
  }
  change.commit();

  if (stamp) {
    ignoring_failure([&] { confirm_stamp(*stamp); });
  }
}

std::int64_t connection::size() {
  return db_->number("PRAGMA page_count") * db_->number("PRAGMA page_size");
}

// A new token reaches the log only if the header is read from the file, so all of the log has to be
// copied first. If a reader prevents that, the old token serves on.
std::optional<log_stamp> connection::prepare_stamp(wal_index::pin& no_checkpoint) {
  if (read_stamp(file()).phase == phase::logging ||
      !no_checkpoint.try_lock(files_.index(), wal_index::checkpointer)) {
    return std::nullopt;
  }
  const wal_index::log_state log = files_.index().state();
  if (log.checkpointed != log.frames && !db_->checkpoint(checkpoint_mode::passive)) {
    return read_stamp(file());
  }
  log_stamp stamp = read_stamp(file());
  if (stamp.phase != phase::starting) {  // Else the commit that it was made for failed.
    stamp = {.token = new_token(), .previous = stamp.token, .phase = phase::starting};
    write_stamp(file(), stamp);
  }
  file().sync();
  sqlite3_db_release_memory(db_->handle());  // So that it reads the header again.
  return stamp;
}

// Even after a power cut, the file must never ask for a log that did not reach the disk.
void connection::confirm_stamp(const log_stamp& stamp) {
  if (!commits_are_synced_) {
    files_.sync_log();
  }
  if (has_token(files_.log(), stamp.token)) {
    write_stamp(file(), {.token = stamp.token, .phase = phase::logging});
  }
}

// The log starts over only when all of it is copied and nobody is reading it, which among busy
// readers may be never. So a long log's checkpoint waits for them.
bool connection::shorten_log() {
  const std::uint32_t frames = files_.index().state().frames;
  if (frames < frames_to_restart) {
    frames_at_failed_restart_ = 0;
  }
  if (frames < frames_to_copy) {
    return false;
  }
  require_intact();
  // A lasting reader, such as a backup, defeats a restart, and each try holds up every writer.
  if (frames < frames_to_restart || frames - frames / 3 < frames_at_failed_restart_) {
    db_->checkpoint(checkpoint_mode::passive);
    return true;
  }
  const auto start = std::chrono::steady_clock::now();
  if (!db_->checkpoint(checkpoint_mode::restart, checkpoint_timeout) &&
      std::chrono::steady_clock::now() - start >= checkpoint_timeout) {
    frames_at_failed_restart_ = frames;
  }
  return true;
}

}  // namespace millrace::detail::sqlite
