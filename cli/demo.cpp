#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <stdexcept>
#include <thread>

#include <fcntl.h>

#include <fmt/core.h>

#include "commands.hpp"
#include "io/console.hpp"
#include "io/signals.hpp"
#include "jobs/launcher.hpp"

namespace millrace::cli {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t job_count = 200;
constexpr std::uint64_t first_number = 1'000'000'000'001;
constexpr const char* threads = "8";

// The sleep stands for a slow service, and makes sure that the kill finds jobs half done.
constexpr const char* job_script =
    R"(echo "$1" >> "$2/started"; sleep 0.1; factor "$1" >> "$2/results")";

class temporary_folder {
 public:
  temporary_folder() : path_(std::filesystem::temp_directory_path() / "millrace-demo-XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr) {
      throw_errno("can't create a temporary folder");
    }
  }

  ~temporary_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  temporary_folder(const temporary_folder&) = delete;
  temporary_folder& operator=(const temporary_folder&) = delete;

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// What the jobs themselves have written. The queue has no say in it.
struct job_records {
  explicit job_records(const std::string& folder) {
    std::ifstream started(folder + "/started");
    std::set<std::uint64_t> seen;
    for (std::uint64_t number = 0; started >> number;) {
      repeated += seen.insert(number).second ? 0 : 1;
    }
    begun = seen.size();

    std::ifstream results(folder + "/results");
    std::set<std::uint64_t> right;
    for (std::string line; std::getline(results, line);) {
      std::istringstream fields(line);
      std::uint64_t number = 0;
      std::uint64_t product = 1;
      (fields >> number).ignore();
      for (std::uint64_t factor = 0; fields >> factor;) {
        product *= factor;
      }
      if (product == number && number - first_number < job_count) {
        right.insert(number);
      }
    }
    finished = right.size();
  }

  std::uint64_t begun = 0;
  std::uint64_t repeated = 0;
  std::uint64_t finished = 0;
};

struct interrupted {
  int signal;
};

/// Thread safety: it belongs to the main thread, which must be the only one when it is made.
class demonstration {
 public:
  explicit demonstration(own_arguments arguments) : launcher_(1, arguments) {}

  int run() {
    const auto responding = signals_.respond([this](int signal, int) { signal_ = signal; });
    const std::unique_ptr<queue> jobs = open_queue(queue_file_);
    fill(*jobs);
    work_and_crash(*jobs);
    work_to_the_end();
    return report();
  }

 private:
  void fill(queue& jobs) const {
    std::vector<message> numbers;
    numbers.reserve(job_count);
    for (std::uint64_t i = 0; i < job_count; ++i) {
      numbers.push_back({.body = std::to_string(first_number + i)});
    }
    jobs.push_all(numbers);
    print(fmt::format(
        "1. Queued {} jobs in {}.\n   Each factors a number and writes down its result.\n",
        job_count, queue_file_));
  }

  void work_and_crash(queue& jobs) {
    print(fmt::format("2. Started a worker: millrace work jobs.db --threads {} -- ...\n", threads));
    session worker = start_worker();
    follow(worker, [](const job_records& now) {
      return now.finished >= job_count * 2 / 5 && now.begun > now.finished;
    });
    if (worker.leader_has_exited()) {
      fail("the demo's worker ended before it could be killed");
    }
    worker.finish();
    const job_records after(folder_.path());
    print(fmt::format(
        "3. Killed it with SIGKILL: {} jobs finished, {} cut off halfway, {} still in the queue.\n",
        after.finished, after.begun - after.finished, jobs.counts().ready.value_or(0)));
  }

  void work_to_the_end() {
    print("4. Started another worker, and let it empty the queue.\n");
    session worker = start_worker();
    follow(worker, [](const job_records&) { return false; });
    if (worker.finish() != 0) {
      fail("the demo's second worker failed");
    }
  }

  [[nodiscard]] int report() const {
    const job_records end(folder_.path());
    const std::uint64_t lost = job_count - end.finished;
    print(
        fmt::format("\nCounted from the jobs' own results:\n"
                    "  queued    {}\n"
                    "  finished  {}\n"
                    "  lost      {}\n"
                    "  repeated  {}  (a crash repeats at most what the worker held: {})\n",
                    job_count, end.finished, lost, end.repeated, threads));
    return lost == 0 ? exit_success : exit_failed_jobs;
  }

  [[noreturn]] void fail(const std::string& what) const {
    std::ostringstream said;
    said << std::ifstream(log_file_).rdbuf();
    throw std::runtime_error(what + "; it said:\n" + said.str());
  }

  // Its log goes to a file, out of the way of the live line.
  [[nodiscard]] session start_worker() {
    const descriptor log(::creat(log_file_.c_str(), S_IRUSR | S_IWUSR),
                         "can't create " + log_file_);
    const std::string self = std::filesystem::read_symlink("/proc/self/exe");
    launch_plan plan{.program = self.c_str(),
                     .arguments = {"millrace", "work", queue_file_.c_str(), "--threads", threads,
                                   "--until-empty", "--max-attempts", "3", "--quiet", "--", "sh",
                                   "-c", job_script, "job", "{}", folder_.path().c_str(), nullptr},
                     .streams = {STDIN_FILENO, log.get(), log.get()}};
    for (char** variable = environ; *variable != nullptr; ++variable) {
      plan.environment.push_back(*variable);
    }
    plan.environment.push_back(nullptr);
    return launcher_.start(plan);
  }

  template <class Condition>
  void follow(session& worker, Condition far_enough) const {
    for (job_records now(folder_.path());
         !far_enough(now) && !worker.leader_has_exited() && signal_ == 0;
         now = job_records(folder_.path())) {
      set_live_line(fmt::format("   {} of {} finished", now.finished, job_count));
      std::this_thread::sleep_for(20ms);
    }
    set_live_line({});
    if (signal_ != 0) {
      throw interrupted{signal_};
    }
  }

  launcher launcher_;
  signal_watcher signals_;
  std::atomic<int> signal_{0};  // Orders nothing.
  temporary_folder folder_;
  std::string queue_file_ = folder_.path() + "/jobs.db";
  std::string log_file_ = folder_.path() + "/worker.log";
};

}  // namespace

int demo(own_arguments arguments) {
  try {
    return demonstration(arguments).run();
  } catch (const interrupted& by) {
    die_by(by.signal);  // Only now that the worker and the folder are gone.
  }
}

}  // namespace millrace::cli
