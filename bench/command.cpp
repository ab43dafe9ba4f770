// The millrace command against xargs and GNU parallel, persistent handlers against a process for
// each job, and the memory that a long input takes.
//
//   bench_command [jobs|persistent|memory]...    all by default
//
// Its files go in TMPDIR, which should be on a real disk: in memory, durability costs nothing.

#include <cstddef>
#include <exception>
#include <fstream>
#include <functional>
#include <future>
#include <iostream>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include <sys/resource.h>
#include <sys/syscall.h>

#include <millrace/queue.hpp>

#include "support/figures.hpp"
#include "support/process.hpp"
#include "support/scratch_directory.hpp"

namespace millrace::bench {
namespace {

struct cost {
  double seconds;
  double peak_mebibytes;
};

using words = std::vector<std::string>;

cost run(words command, const words& more = {}) {
  command.insert(command.end(), more.begin(), more.end());
  const auto start = std::chrono::steady_clock::now();
  test::process child(command);
  // Only the bare system call reports what one child used and leaves it to be reaped.
  siginfo_t state{};
  rusage usage{};
  ::syscall(SYS_waitid, P_PID, child.id(), &state, WEXITED | WNOWAIT, &usage);
  const double seconds = seconds_since(start);
  if (child.join() != 0) {
    throw std::runtime_error(command.front() + " failed: " + child.errors());
  }
  return {.seconds = seconds, .peak_mebibytes = static_cast<double>(usage.ru_maxrss) / 1024};
}

/// A list of jobs, in a folder of its own.
class job_list {
 public:
  explicit job_list(std::size_t lines) : lines_(lines) {
    std::ofstream text(file);
    for (std::size_t i = 0; i < lines; ++i) {
      text << "photos/" << i << ".jpg\n";
    }
  }

  /// Runs `millrace push` to fill the queue.
  cost push() const {
    const cost spent = run({MILLRACE_COMMAND, "push", queue, file});
    expect_ready(lines_);
    return spent;
  }

  /// Runs `millrace work` on 8 threads until the queue is empty.
  cost work(const words& rest) const {
    push();
    const cost spent =
        run({MILLRACE_COMMAND, "work", queue, "--threads", "8", "--until-empty"}, rest);
    expect_ready(0);
    return spent;
  }

  cost run_jobs(const words& rest) const {
    return run({MILLRACE_COMMAND, "run", file, "--threads", "8"}, rest);
  }

  [[nodiscard]] double rate(cost spent) const {
    return static_cast<double>(lines_) / spent.seconds;
  }

  const test::scratch_directory folder;
  const std::string file = folder / "list";
  const std::string queue = folder / "jobs.db";
  const std::string state = folder / "state";

 private:
  void expect_ready(std::size_t count) const {
    if (open_queue(queue)->counts() != queue_counts{count, 0, 0, 0}) {
      throw std::runtime_error("the queue does not hold " + std::to_string(count) + " messages");
    }
  }

  std::size_t lines_;
};

struct contender {
  std::string name;
  std::size_t jobs;
  std::function<cost(const job_list&)> run;
};

/// Each round has every contender once, and its ratios are to the first one in that round.
void compare(const std::string& title, int rounds, const std::vector<contender>& contenders) {
  std::vector<figures> rates(contenders.size());
  std::vector<figures> ratios(contenders.size());
  for (int round = 0; round < rounds; ++round) {
    double baseline = 0;
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      const job_list list(contenders[i].jobs);
      const double rate = list.rate(contenders[i].run(list));
      baseline = i == 0 ? rate : baseline;
      rates[i].add(rate);
      ratios[i].add(rate / baseline);
    }
  }
  std::cout << "| " << title << " | Jobs a second | Against the first |\n|---|---|---|\n";
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    std::cout << "| " << contenders[i].name << " | " << rates[i].text() << " | "
              << (i == 0 ? "" : ratios[i].text()) << " |\n";
  }
  std::cout << '\n' << std::flush;
}

// The ceiling for any runner: no queue, no output and no supervision.
cost spawn_bare(std::size_t jobs) {
  const auto spawn_a_share = [jobs] {
    std::string program = "/bin/true";
    std::string argument = "photos/0.jpg";  // With one, true loads the locale.
    char* const arguments[] = {program.data(), argument.data(), nullptr};
    for (std::size_t i = 0; i < jobs / 8; ++i) {
      pid_t child = 0;
      if (::posix_spawn(&child, program.c_str(), nullptr, nullptr, arguments, environ) != 0) {
        throw std::runtime_error("can't run " + program);
      }
      ::waitpid(child, nullptr, 0);
    }
  };
  const auto start = std::chrono::steady_clock::now();
  std::future<void> shares[8];
  for (auto& share : shares) {
    share = std::async(std::launch::async, spawn_a_share);
  }
  for (auto& share : shares) {
    share.get();
  }
  return {.seconds = seconds_since(start), .peak_mebibytes = 0};
}

void compare_jobs() {
  constexpr std::size_t jobs = 4000;
  const auto peer = [](const char* program, const char* width) {
    return [=](const job_list& list) {
      return run({program, width, "-n1", "-a", list.file, "/bin/true"});
    };
  };
  compare(
      "`/bin/true`, 8 at a time", 9,
      {{"`xargs -P8 -n1`", jobs, peer("xargs", "-P8")},
       {"`millrace run`", jobs, [](auto& list) { return list.run_jobs({"--", "/bin/true"}); }},
       {"`millrace run --state`", jobs,
        [](auto& list) { return list.run_jobs({"--state", list.state, "--", "/bin/true"}); }},
       {"`millrace work`", jobs, [](auto& list) { return list.work({"--", "/bin/true", "{}"}); }},
       {"A bare `posix_spawn` loop", jobs, [](auto& /*list*/) { return spawn_bare(jobs); }},
       {"GNU `parallel -j8`", jobs / 8, peer("parallel", "-j8")}});
}

// The system's own, since one on PATH may be a wrapper that takes longer to start than Python does.
constexpr const char* python = "/usr/bin/python3";

words with_idle_handler(words options) {
  options.insert(options.end(), {"--persistent", "--", python, "-c", R"(
import json, sys
for line in sys.stdin:
    json.loads(line)
    print('{"result":"done"}', flush=True))"});
  return options;
}

void compare_persistent() {
  constexpr std::size_t jobs = 200'000;
  compare(
      "Python that does nothing, 8 at a time", 5,
      {{"`work`, a process for each job", 400,
        [](auto& list) { return list.work({"--", python, "-c", "import sys; sys.stdin.read()"}); }},
       {"`work --persistent`", jobs, [](auto& list) { return list.work(with_idle_handler({})); }},
       {"`run --persistent`", jobs,
        [](auto& list) { return list.run_jobs(with_idle_handler({})); }},
       {"`run --persistent --state`", jobs,
        [](auto& list) { return list.run_jobs(with_idle_handler({"--state", list.state})); }}});
}

// A peak is the largest among the process and its children, and Python's is below the worker's.
void measure_memory() {
  std::cout << "| Lines | Peak of `run`, MiB | Peak of `push`, MiB | Lines pushed a second |\n"
               "|---|---|---|---|\n";
  for (const std::size_t lines : {100'000U, 10'000'000U}) {
    const job_list list(lines);
    const cost pushing = list.push();
    std::cout << "| " << lines << " | "
              << rounded(list.run_jobs(with_idle_handler({})).peak_mebibytes) << " | "
              << rounded(pushing.peak_mebibytes) << " | " << rounded(list.rate(pushing)) << " |\n"
              << std::flush;
  }
}

}  // namespace
}  // namespace millrace::bench

int main(int argc, char** argv) try {
  using namespace millrace::bench;
  const std::map<std::string, void (*)()> parts{
      {"jobs", compare_jobs}, {"persistent", compare_persistent}, {"memory", measure_memory}};
  const words chosen =
      argc > 1 ? words(argv + 1, argv + argc) : words{"jobs", "persistent", "memory"};
  for (const std::string& name : chosen) {
    if (!parts.contains(name)) {
      throw std::invalid_argument("usage: bench_command [jobs|persistent|memory]...");
    }
    parts.at(name)();
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
