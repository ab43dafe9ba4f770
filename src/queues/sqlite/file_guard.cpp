#include "queues/sqlite/file_guard.hpp"

#include <cstdio>
#include <filesystem>
#include <sstream>

#include <unistd.h>

#include "queues/sqlite/database.hpp"
#include "queues/sqlite/errors.hpp"
#include "queues/sqlite/polling.hpp"

namespace millrace::detail::sqlite {
namespace {

using lock_level = main_file::lock_level;
using phase = log_stamp::phase_type;

/// What is added to the name of a log that is set aside.
std::string suffix_for(std::uint64_t token) {
  std::ostringstream text;
  text << '.' << std::hex << token;
  return text.str();
}

}  // namespace

file_guard::file_guard(main_file& files, const queue_options& options) : files_(files) {
  // Under this lock nobody deletes the log, or fills an empty file.
  if (!poll_for(database::default_timeout, [&] { return files_.try_lock(lock_level::shared); })) {
    throw locked_error(files_.database().path());
  }
  if (files_.database().status().st_size > 0) {
    check_pair();
  } else if (options.create) {
    set_aside_old_log(options);
  } else {
    throw empty_file_error(files_.database().path());
  }
  unopened_log_.reset();
  last_good_.reset();
  files_.unlock(lock_level::none);
}

// SQLite would delete it. Yet its file may have been moved and not deleted, and then needs it.
void file_guard::set_aside_old_log(const queue_options& options) {
  if (const std::optional<std::uint64_t> token = log() ? token_of(*log()) : std::nullopt) {
    const std::string aside = files_.log_path() + suffix_for(*token);
    if (std::rename(files_.log_path().c_str(), aside.c_str()) == 0) {
      options.log("an earlier queue of this name left its log behind, which is now " + aside +
                  "; delete it, unless that queue's file was moved and is still wanted");
    } else if (errno != ENOENT) {
      throw_errno(files_.log_path(), "rename");
    }
  }
  // Those who had the earlier queue open may still be using this.
  ::unlink(files_.index_path().c_str());
}

void file_guard::check() {
  const std::string& name = files_.database().path();
  const auto require = [&](const file_handle& file, const char* which) {
    if (!file.still_open()) {
      throw file_error(name, "some other code in this program closed the queue's descriptor");
    }
    if (!file.in_place()) {
      throw file_error(name, which + std::string(" was deleted, moved or replaced while in use"));
    }
  };
  require(files_.database(), "the file");
  if (files_.has_index()) {
    require(files_.log(), "its -wal file");
    require(files_.index().file(), "its -shm file");
    if (files_.index().was_cut_short()) {
      throw file_error(name, "its -shm file was emptied while in use");
    }
  }
  check_pair();
}

bool file_guard::log_is_orphaned() {
  if (!files_.has_index() || !files_.database().still_open() || !files_.log().still_open()) {
    return false;
  }
  // Another program may have begun a new log in the place of ours, and copied it into the file.
  std::error_code no_file;
  const bool has_new_log = std::filesystem::file_size(files_.log_path(), no_file) > 0 && !no_file;
  const bool unlinked = !files_.database().in_place() || (!files_.log().in_place() && !has_new_log);
  return unlinked && fault_in(take_snapshot()).empty();
}

void file_guard::check_pair() {
  if (last_good_ == take_snapshot()) {
    return;
  }
  while (true) {
    const auto index = files_.has_index() ? files_.index().state() : wal_index::log_state{};
    const snapshot now = take_snapshot();
    const std::string fault = fault_in(now);
    if (now != take_snapshot()) {
      continue;
    }
    if (!fault.empty()) {
      throw file_error(files_.database().path(), fault);
    }
    last_good_ = now;
    index_before_last_good_ = index;
    return;
  }
}

// The stamp comes first: by the time that it asks for a log, the log is there.
file_guard::snapshot file_guard::take_snapshot() {
  snapshot now{.stamp = read_stamp(files_.database())};
  if (const file_handle* const file = log()) {
    file->read(now.log, 0);
  }
  return now;
}

std::string file_guard::fault_in(const snapshot& now) {
  const file_handle* const file = log();
  const bool needs_log = now.stamp.phase == phase::logging;
  if (needs_log && (file == nullptr || !has_token(*file, now.stamp.token))) {
    return "its latest commits are in a log that is missing: the -wal file was deleted or emptied, "
           "or the file was copied or moved without it. If a program has the queue open, let it "
           "end normally, which may save them. Or put the log beside the file (if it was set "
           "aside, its name ends in -wal" +
           suffix_for(now.stamp.token) +
           "). Or give them up: delete any -wal file there, and run VACUUM on the file with "
           "sqlite3";
  }
  if (!needs_log && file != nullptr && is_foreign(*file, files_.database())) {
    return "the file was replaced or overwritten, and the -wal file beside it belongs to the "
           "earlier one. Put that one back, or give it up: end the programs that have the queue "
           "open, and delete the -wal and -shm files";
  }
  return overwritten_since_last_check(now) ? "the file was overwritten while in use" : "";
}

// An empty log has no token to disagree with. But no token changes without a commit, bar one that
// is about to be made.
bool file_guard::overwritten_since_last_check(const snapshot& now) {
  if (!last_good_ || !files_.has_index() || now.log != log_header{}) {
    return false;
  }
  const std::uint64_t known = last_good_->stamp.token;
  const bool succeeds = now.stamp.phase == phase::starting && now.stamp.previous == known;
  return now.stamp.token != known && !succeeds &&
         files_.index().state().header == index_before_last_good_.header;
}

const file_handle* file_guard::log() {
  if (files_.has_index()) {
    return &files_.log();
  }
  if (!unopened_log_ && ::access(files_.log_path().c_str(), F_OK) == 0) {
    try {
      unopened_log_.emplace(files_.log_path(), O_RDONLY);
    } catch (const queue_error&) {
      if (::access(files_.log_path().c_str(), F_OK) == 0) {  // Else another has set it aside.
        throw;
      }
    }
  }
  return unopened_log_ ? &*unopened_log_ : nullptr;
}

}  // namespace millrace::detail::sqlite
