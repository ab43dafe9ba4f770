#include <array>
#include <climits>

#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>

#include "io/system_calls.hpp"
#include "shell.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

/// A pipe or a terminal that takes nothing until the test reads it.
class stalled_reader {
 public:
  /// A pipe that is full.
  explicit stalled_reader(std::string fifo) : path_(std::move(fifo)) {
    ::mkfifo(path_.c_str(), S_IRWXU);
    ours_ = {::open(path_.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC), "can't open a pipe"};
    const std::string padding(PIPE_BUF, '\0');
    while (::write(ours_.get(), padding.data(), padding.size()) > 0) {
    }
  }

  /// A terminal that is stopped, as by Ctrl-S.
  stalled_reader() : ours_(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC), "can't open a terminal") {
    ::unlockpt(ours_.get());
    path_ = ::ptsname(ours_.get());
    terminal_ = {::open(path_.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC), "can't open a terminal"};
    ::tcflow(terminal_.get(), TCOOFF);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

  /// Reads until `last` has come, and returns all that was not padding.
  [[nodiscard]] std::string read_through(const std::string& last) const {
    std::string text;
    for (std::array<char, 65536> buffer; text.find(last) == std::string::npos;) {
      pollfd readable{.fd = ours_.get(), .events = POLLIN, .revents = 0};
      if (::poll(&readable, 1, static_cast<int>(timeout.count()) * 1000) != 1) {
        throw std::runtime_error("this never came: " + last);
      }
      std::string piece(cli::read_some(ours_.get(), buffer, "can't read"));
      std::erase(piece, '\0');
      text += piece;
    }
    return text;
  }

 private:
  std::string path_;
  cli::descriptor ours_;
  cli::descriptor terminal_;
};

class slow_reader : public shell {
 protected:
  /// In `arguments`, $pipe and $terminal name the two readers.
  process start_worker(const std::string& arguments) const {
    return start("pipe=" + pipe.path() + " terminal=" + terminal.path() +
                 "; TERM=xterm exec millrace work q " + arguments);
  }

  /// Lets time pass for a test that shows that its passing has no effect.
  static void outlast(std::chrono::milliseconds limit) { std::this_thread::sleep_for(2 * limit); }

  stalled_reader pipe{path("pipe")};
  stalled_reader terminal;
};

using slow_reader_timing = slow_reader;

TEST_F(slow_reader_timing, does_not_prevent_a_stop_and_unwritten_output_costs_no_attempt) {
  // One job is held up in the middle of its output, and the other has exited.
  write_job(R"(echo "$1"; echo "$1" >&2; echo >> started
               [[ $1 == short ]] || { yes >&2 & yes; })");
  for (const char* redirection : {"> $pipe", "2> $pipe", "&> $pipe", "> $terminal", "2> $terminal",
                                  "&> $terminal", "> $pipe 2> $terminal"}) {
    SCOPED_TRACE(redirection);
    given({"short", "endless"});
    run("rm -f started");
    process worker = start_worker(
        "--threads 2 --grace 100ms --kill-after 100ms -- ./job {} &> /dev/null "s + redirection);
    ASSERT_TRUE(gets_lines("started", 2));
    worker.signal(SIGTERM);
    EXPECT_EQ(worker.wait(3s), 0);
    expect_untouched(2);
  }
}

TEST_F(slow_reader, of_the_summary_does_not_prevent_a_stop) {
  given({"a"});
  process worker = start_worker("--until-empty -- true 2> $pipe");
  ASSERT_TRUE(eventually([&] { return counts() == empty_queue; }));
  worker.signal(SIGTERM);
  EXPECT_EQ(worker.wait(), 0);
}

TEST_F(slow_reader, of_the_final_error_does_not_prevent_a_stop) {
  given({"a"});
  write_job("echo $$ >> pids; echo unwritable; exec sleep 1000");
  process worker = start_worker("-- ./job > /dev/full 2> $pipe");
  ASSERT_TRUE(gets_lines("pids", 1) && listed_processes_end());
  worker.signal(SIGTERM);
  EXPECT_EQ(worker.wait(), 2);
  expect_untouched(1);
}

TEST_F(slow_reader, of_a_set_up_error_does_not_make_the_worker_deaf_to_signals) {
  process worker = start_worker("--password-file missing -- true 2> $pipe");
  ASSERT_TRUE(eventually([&] {
    const std::string call = contents_of("/proc/" + std::to_string(worker.id()) + "/syscall");
    return call.starts_with(std::to_string(SYS_write) + " 0x2 ");
  }));
  worker.signal(SIGTERM);
  EXPECT_EQ(worker.wait(), 128 + SIGTERM);
}

TEST_F(slow_reader, gets_the_summary_of_a_batch_however_late) {
  given({"a"});
  process worker = start_worker("--until-empty -- true 2> $pipe");
  ASSERT_TRUE(eventually([&] { return counts() == empty_queue; }));
  outlast(200ms);
  EXPECT_THAT(pipe.read_through("given back"), HasSubstr("1 done"));
  EXPECT_EQ(worker.wait(), 0);
}

TEST_F(slow_reader, holds_up_only_the_acknowledgement_of_the_job_whose_output_waits) {
  write_job(R"(case $1 in loud) echo result ;; failing) exit 1 ;; esac)");
  given({"loud", "failing", "quiet", "failing", "quiet"});
  const process worker = start_worker("--threads 2 --max-attempts 1 -- ./job {} &> $pipe");
  ASSERT_TRUE(eventually([&] { return counts() == queue_counts{0, 1, 0, 2}; }));
  EXPECT_THAT(pipe.read_through("result\n"), HasSubstr("working on"));
  EXPECT_TRUE(eventually([&] { return counts() == queue_counts{0, 0, 0, 2}; }));
}

TEST_F(slow_reader, of_one_stream_does_not_hold_up_the_other) {
  given({"a", "b", "c"});
  const process worker = start_worker("--threads 1 -- echo {} 2> $terminal");
  EXPECT_TRUE(eventually([&] { return counts() == empty_queue; }));
  EXPECT_EQ(worker.output(), "a\nb\nc\n");
}

TEST_F(slow_reader, of_the_log_loses_its_oldest_lines_and_is_told_how_many) {
  // Each is refused without a process being started, in a log line of some 700 bytes.
  constexpr std::size_t refused = 4000;
  given(std::vector(refused, std::string(80, '\0')));
  process worker =
      start_worker("-q --no-sync --queue-capacity 64 --until-empty -- echo {} 2> $pipe");
  ASSERT_TRUE(eventually([&] { return counts().dead == refused; }));

  const std::string log = pipe.read_through("millrace dead list");
  std::size_t shown = 0;
  std::size_t dropped = 0;
  for (const std::string& line : lines_of(log)) {
    if (const std::size_t at = line.find("dropped "); at != std::string::npos) {
      dropped += std::stoul(line.substr(at + 8));
    }
    shown += line.ends_with("now a dead letter") ? 1 : 0;
  }
  EXPECT_GT(dropped, 0U);
  EXPECT_EQ(shown + dropped, refused);
  EXPECT_EQ(worker.wait(), 1);
}

TEST_F(slow_reader_timing, is_charged_neither_to_the_timeout_nor_to_the_linger) {
  write_job(R"(echo >> started; if [[ $1 == leader ]]; then seq 100000; else seq 100000 & fi)");
  given({"leader", "leftover"});
  const process worker = start_worker(
      "-q --threads 2 --timeout 1s --linger 1s --max-attempts 1 -- ./job {} > >(await go; wc -l "
      "> lines)");
  ASSERT_TRUE(gets_lines("started", 2));
  outlast(1s);
  run("touch go");
  EXPECT_TRUE(eventually([&] { return counts() == empty_queue; }));
  worker.signal(SIGTERM);
  ASSERT_TRUE(gets_lines("lines", 1));
  EXPECT_EQ(file("lines"), "200000\n");
  EXPECT_EQ(worker.errors(), "");
}

TEST_F(slow_reader_timing, does_not_save_a_job_that_never_stops_writing) {
  given({"a"});
  run("millrace work q --timeout 100ms --max-attempts 1 --until-empty -- yes | "
      "{ sleep 0.5; cat > /dev/null; }");
  EXPECT_THAT(dead_letters().at(0).reason, HasSubstr("timed out"));
}

TEST_F(slow_reader_timing, is_left_no_half_of_a_line_by_a_stop) {
  given({"a"});
  write_job("yes 0123456789 | head -n 6000 > lines; cat lines; kill $PPID; exec sleep 1000");
  const shell_result result =
      run("{ millrace work q --grace 0 -- ./job; touch stopped; } | { await stopped; cat; }");
  EXPECT_THAT(result.out, ::testing::EndsWith("0123456789\n"));
}

}  // namespace
}  // namespace millrace::test
