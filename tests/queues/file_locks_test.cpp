// The locks on a queue's files: that nothing in the process drops them, that none is held when it
// should not be, and who gets the write lock next.

#include <chrono>
#include <csignal>
#include <filesystem>
#include <future>
#include <thread>

#include <fcntl.h>

#include <sqlite3.h>

#include "queues/queue_file.hpp"
#include "queues/sqlite/vfs/lock_ranges.hpp"

namespace millrace::test {
namespace {

namespace lock_ranges = detail::sqlite::lock_ranges;

class a_queue_files_locks : public a_queue_file {
 protected:
  bool another_process_can_write() const {
    return process({"sqlite3", path, "BEGIN IMMEDIATE; ROLLBACK"}).wait() == 0;
  }

  /// As a handler might that works through a folder.
  void read_every_file() const {
    for (const auto& entry : std::filesystem::directory_iterator(home.path())) {
      std::ifstream(entry.path()).get();
    }
  }

  /// The first byte of a lock on `bytes` of the file, if there is one.
  std::optional<std::int64_t> lock_in(detail::sqlite::byte_range bytes) const {
    const detail::sqlite::file_handle file(path, O_RDONLY);
    struct flock lock{};
    lock.l_type = F_WRLCK;
    lock.l_start = bytes.start;
    lock.l_len = bytes.length;
    ::fcntl(file.descriptor(), F_OFD_GETLK, &lock);
    return lock.l_type == F_UNLCK ? std::nullopt : std::optional<std::int64_t>(lock.l_start);
  }

  /// Has `action` happen once, in the middle of this thread's next commit.
  static void during_next_commit(const std::function<void()>& action) {
    during_flush = [action] {
      during_flush = nullptr;
      action();
    };
  }
};

TEST_F(a_queue_files_locks, keep_its_log_alive_though_the_process_opens_and_closes_the_files) {
  {
    const auto jobs = open_queue(path);
    jobs->push("before");
    read_every_file();
    EXPECT_TRUE(another_process_can_write());  // The last user to leave would delete the log.
    jobs->push("after");
    EXPECT_EQ(sqlite3_shell(path, "SELECT count(*) FROM ready"), "2\n");
  }
  EXPECT_EQ(open_queue(path)->counts().ready, 2);
}

TEST_F(a_queue_files_locks, keep_writers_out_though_the_files_are_closed_during_a_commit) {
  const auto jobs = open_queue(path);
  bool intruded = true;
  during_next_commit([&] {
    read_every_file();
    intruded = another_process_can_write();
  });
  jobs->push("job");
  EXPECT_FALSE(intruded);
}

TEST_F(a_queue_files_locks, leave_the_programs_own_connection_its_locks) {
  open_queue(path)->push("job");
  const auto open_descriptors = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  };
  const auto at_first = open_descriptors();
  {
    auto own = raw();
    const detail::sqlite::transaction writing(own);
    EXPECT_EQ(open_queue(path)->counts().ready, 1);
    const auto after_one = open_descriptors();
    EXPECT_EQ(open_queue(path)->counts().ready, 1);
    EXPECT_EQ(open_descriptors(), after_one);
    EXPECT_FALSE(another_process_can_write());
  }
  EXPECT_EQ(open_queue(path)->counts().ready, 1);
  EXPECT_EQ(open_descriptors(), at_first);
}

// SQLite calls xUnfetch between a checkpoint's look at the log and its copying. Up to 3.51.2, if
// the log starts over just then, the commits that follow are taken to have been copied.
TEST_F(a_queue_files_locks, keep_the_log_from_starting_over_under_another_programs_checkpoint) {
  static std::function<void()> during_checkpoint;
  {
    const auto jobs = open_queue(path);
    auto other = raw();
    other.run_script("SELECT * FROM ready");
    jobs->push(std::string(5 << 20, 'x'));  // This is copied at once, so the next may start over.

    sqlite3_file* file = nullptr;
    sqlite3_file_control(other.handle(), "main", SQLITE_FCNTL_FILE_POINTER,
                         static_cast<void*>(&file));
    sqlite3_io_methods pausing = *file->pMethods;
    pausing.xUnfetch = [](sqlite3_file*, sqlite3_int64, void*) {
      std::exchange(during_checkpoint, [] {})();
      return SQLITE_OK;
    };
    during_checkpoint = [&] { push_numbered(*jobs, "job", 10); };
    const sqlite3_io_methods* const usual = std::exchange(file->pMethods, &pausing);
    other.checkpoint(detail::sqlite::database::checkpoint_mode::passive);
    file->pMethods = usual;
    push_numbered(*jobs, "job", 100);
  }
  EXPECT_EQ(open_queue(path)->counts().ready, 111);
  EXPECT_EQ(sqlite3_shell(path, "PRAGMA integrity_check"), "ok\n");
}

TEST_F(a_queue_files_locks, let_a_forked_child_push_through_its_parents_queue_and_close_it) {
  auto jobs = open_queue(path);
  auto loans = jobs->subscribe(1, [] {});
  jobs->push("parent");
  const std::vector<settlement> done{{loans->exchange({}, 1).at(0).receipt}};
  EXPECT_TRUE(forked_child([&] {
                jobs->push("child");
                EXPECT_THAT([&] { return loans->exchange(done, 1); }, fails_with("forked child"));
                loans.reset();
                jobs.reset();
              }).succeeds());
  EXPECT_TRUE(forked_child([&] {
                loans.reset();
                jobs.reset();
              }).succeeds());
  jobs->push("parent");
  EXPECT_EQ(open_queue(path)->counts(), (queue_counts{2, 1, 0, 0}));
}

TEST_F(a_queue_files_locks, let_a_child_push_that_was_forked_while_another_thread_was_pushing) {
  const auto jobs = open_queue(path, {.sync = false});
  const auto busy = open_queue(home / "busy.db", {.sync = false});
  const std::jthread pushing([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      busy->push("job");
    }
  });
  for (int i = 0; i < 30; ++i) {
    ASSERT_TRUE(forked_child([&] { jobs->push("child"); }).succeeds());
  }
  EXPECT_EQ(jobs->counts().ready, 30);
}

TEST_F(a_queue_files_locks, die_with_a_writer_whose_forked_child_lives_on) {
  int parent_is_there[2];
  ASSERT_EQ(::pipe(parent_is_there), 0);
  EXPECT_TRUE(forked_child([&] {
                const auto jobs = open_queue(path);
                during_next_commit([&] {
                  ::close(parent_is_there[1]);
                  char nothing = 0;
                  ::_exit(::fork() == 0 ? static_cast<int>(::read(parent_is_there[0], &nothing, 1))
                                        : 0);
                });
                jobs->push("job");
                ::_exit(1);
              }).succeeds());
  EXPECT_TRUE(eventually([&] { return another_process_can_write(); }));
  ::close(parent_is_there[0]);
  ::close(parent_is_there[1]);
}

TEST_F(a_queue_files_locks, are_missed_if_other_code_closes_a_descriptor_of_any_of_the_files) {
  std::size_t confirmed = 0;
  for (const std::string& victim : {path, path + "-wal", path + "-shm"}) {
    EXPECT_TRUE(
        forked_child([&] {
          auto jobs = open_queue(path);
          jobs->push("confirmed");
          const int bystander = ::open((home / "bystander").c_str(), O_RDWR | O_CREAT, 0600);
          for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
            if (std::filesystem::read_symlink(entry) == victim) {
              ::dup2(bystander, std::stoi(entry.path().filename()));
              break;
            }
          }
          EXPECT_THAT([&] { jobs->push("job"); }, fails_with("closed the queue's descriptor"));
          jobs.reset();
        }).succeeds());
    EXPECT_EQ(std::filesystem::file_size(home / "bystander"), 0);
    EXPECT_EQ(open_queue(path)->counts().ready, ++confirmed);
  }
}

TEST_F(a_queue_files_locks, are_never_on_the_descriptor_of_a_closed_standard_stream) {
  EXPECT_TRUE(forked_child([&] {
                ::close(STDIN_FILENO);
                ::close(STDOUT_FILENO);
                const auto jobs = open_queue(path);
                jobs->push("job");
                EXPECT_LT(::write(STDIN_FILENO, "junk", 4), 0);
                EXPECT_LT(::write(STDOUT_FILENO, "junk", 4), 0);
              }).succeeds());
  EXPECT_EQ(open_queue(path)->counts().ready, 1);
}

TEST_F(a_queue_files_locks, are_released_before_a_stop_that_any_thread_takes) {
  for (const int stop : {SIGTSTP, SIGTTIN, SIGTTOU}) {
    forked_child pusher([&] {
      std::signal(stop, SIG_DFL);
      const auto jobs = open_queue(path);
      during_next_commit([&] { std::jthread([&] { std::raise(stop); }).join(); });
      jobs->push("job");
      EXPECT_EQ(std::signal(stop, SIG_DFL), SIG_DFL);
    });
    ASSERT_TRUE(pusher.is_stopped_by(stop));
    EXPECT_TRUE(another_process_can_write());
    EXPECT_THAT(sqlite3_shell(path, "PRAGMA wal_checkpoint(TRUNCATE)"), testing::StartsWith("0|"));
    pusher.signal(SIGCONT);
    EXPECT_TRUE(pusher.succeeds());
  }
  EXPECT_EQ(open_queue(path)->counts().ready, 3);
}

TEST_F(a_queue_files_locks, do_not_delay_a_stop_past_the_signal_to_continue) {
  EXPECT_TRUE(forked_child([&] {
                std::signal(SIGTSTP, SIG_DFL);
                const auto jobs = open_queue(path);
                during_next_commit([] {
                  std::raise(SIGTSTP);
                  std::raise(SIGCONT);
                });
                jobs->push("job");
              }).succeeds());
}

TEST_F(a_queue_files_locks, leave_a_program_its_own_handler_for_a_stop) {
  static volatile std::sig_atomic_t handled = 0;
  EXPECT_TRUE(forked_child([&] {
                const auto handler = +[](int) { handled = handled + 1; };
                std::signal(SIGTSTP, handler);
                const auto jobs = open_queue(path);
                during_next_commit([&] {
                  std::raise(SIGTSTP);
                  std::signal(SIGTTIN, handler);
                });
                jobs->push("job");
                std::raise(SIGTTIN);
                EXPECT_EQ(handled, 2);
              }).succeeds());
}

TEST_F(a_queue_files_locks, make_all_pushes_pause_after_one_that_kept_a_worker_waiting) {
  const auto jobs = open_queue(path);
  const auto rival = open_queue(path);
  const auto loans = jobs->subscribe(1, [] {});
  jobs->push("nobody waits for this");
  EXPECT_EQ(lock_in(lock_ranges::pause_ends), std::nullopt);

  std::future<bool> worker;
  const auto start_worker = [&] {
    worker = std::async(std::launch::async, [&] {
      loans->close();  // Unlike an exchange, it waits for as long as it takes.
      return true;
    });
    EXPECT_TRUE(eventually([&] { return lock_in(lock_ranges::worker_waiting).has_value(); }));
  };
  const std::vector<settlement> done{{loans->exchange({}, 1).at(0).receipt}};
  {
    auto shell = raw();
    const detail::sqlite::transaction in_the_way(shell);
    EXPECT_THAT(loans->exchange(done, 0), testing::IsEmpty());
  }
  during_next_commit(start_worker);
  jobs->push("a worker waits for this");
  const std::chrono::microseconds pause_ends(lock_in(lock_ranges::pause_ends).value_or(0) -
                                             lock_ranges::pause_ends.start);
  ASSERT_GT(pause_ends.count(), 0);
  during_next_commit(
      [&] { EXPECT_GE(std::chrono::system_clock::now().time_since_epoch(), pause_ends); });
  rival->push("job");
  EXPECT_TRUE(worker.get());
  EXPECT_EQ(jobs->counts(), (queue_counts{2, 0, 0, 0}));
}

}  // namespace
}  // namespace millrace::test
