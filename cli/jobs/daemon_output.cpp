#include "jobs/daemon_output.hpp"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <string>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <spawn.h>

#include "io/log.hpp"

namespace millrace::cli {
namespace {

using namespace std::chrono_literals;
using clock = job_output::clock;

constexpr std::size_t most_jobs = 64;
constexpr std::size_t files_for_a_job = 5;  // Two pipes, an event, and perhaps two spill files.

// A daemon lets go of the pipes just after it detaches, and a job that another thread is starting
// has copies of them until its exec.
constexpr auto time_to_let_go = 20ms;

// For a command such as `setsid program`, whose whole output comes after the job has ended.
constexpr auto least_time_relayed = 1s;

void start_discarding(int pipe) {
  posix_spawn_file_actions_t streams;
  ::posix_spawn_file_actions_init(&streams);
  ::posix_spawn_file_actions_adddup2(&streams, pipe, STDIN_FILENO);
  ::posix_spawn_file_actions_addopen(&streams, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  ::posix_spawn_file_actions_adddup2(&streams, STDOUT_FILENO, STDERR_FILENO);
  ::posix_spawn_file_actions_addclosefrom_np(&streams, STDERR_FILENO + 1);

  posix_spawnattr_t detached;
  sigset_t none;
  sigemptyset(&none);
  ::posix_spawnattr_init(&detached);
  ::posix_spawnattr_setsigmask(&detached, &none);
  ::posix_spawnattr_setflags(&detached, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

  std::string program = "cat";
  char* const arguments[] = {program.data(), nullptr};
  char* const no_variables[] = {nullptr};
  ::posix_spawnp(nullptr, program.c_str(), &streams, &detached, arguments, no_variables);

  ::posix_spawnattr_destroy(&detached);
  ::posix_spawn_file_actions_destroy(&streams);
}

void discard_the_rest(const job_output& output) {
  std::ranges::for_each(output.open_pipes(), start_discarding);
  log::warn("discarding further output of a daemon that a job started; give it a file of its own");
}

// Whether all of it was passed on.
bool relay_to_the_end(job_output& output, const std::stop_token& stop) try {
  const std::stop_callback on_stop(stop, [&] { output.wake(); });
  while (!output.has_ended() && !stop.stop_requested() && output.failure().empty()) {
    output.relay_once(clock::time_point::max());
  }
  return output.deliver(stop) && output.open_pipes().empty() && output.failure().empty();
} catch (const std::system_error&) {
  return false;
}

}  // namespace

daemon_output::daemon_output(std::size_t spare_files)
    : most_relayed_(std::min(most_jobs, spare_files / files_for_a_job)) {}

daemon_output::~daemon_output() {
  for (const std::future<void>& each : relaying_) {
    each.wait_until(last_started_ + least_time_relayed);
  }
  stop_.request_stop();
}

void daemon_output::adopt(std::unique_ptr<job_output> output, const std::stop_token& stop) {
  if (stop.stop_requested()) {
    if (!output->open_pipes().empty()) {
      discard_the_rest(*output);
    }
    return;
  }
  for (const auto deadline = clock::now() + time_to_let_go;
       !output->has_ended() && clock::now() < deadline;) {
    output->relay_once(deadline);
  }
  if (output->has_ended()) {
    return;
  }
  if (const std::shared_ptr<job_output> shared = std::move(output); !start_relaying(shared)) {
    discard_the_rest(*shared);
  }
}

bool daemon_output::start_relaying(const std::shared_ptr<job_output>& output) try {
  const std::scoped_lock lock(mutex_);
  relaying_.remove_if(
      [](const auto& each) { return each.wait_for(0s) == std::future_status::ready; });
  if (relaying_.size() >= most_relayed_) {
    return false;
  }
  last_started_ = clock::now();
  relaying_.push_back(std::async(std::launch::async, [output, stop = stop_.get_token()] {
    if (!relay_to_the_end(*output, stop)) {
      discard_the_rest(*output);
    }
  }));
  return true;
} catch (const std::system_error&) {
  return false;  // No thread could be had.
}

}  // namespace millrace::cli
