#include "jobs/process_executor.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <thread>

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <fmt/core.h>

#include <millrace/consumer.hpp>

#include "io/log.hpp"
#include "io/waiting.hpp"
#include "text.hpp"

namespace millrace::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto pause_in_a_shortage = 100ms;
constexpr auto reaping_period = 100ms;

// A file in memory and not a pipe: nobody has to feed it, a job may ignore it, and a job whose
// worker has just been killed can't mistake half a body for the whole.
descriptor input_holding(std::string_view body) {
  constexpr std::string_view failure = "can't prepare a job's input";
  descriptor input(::memfd_create("message", MFD_CLOEXEC), failure);
  try {
    write_all(input.get(), body, failure);
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::file_too_large) {
      throw std::runtime_error(error.what());  // Shorter messages can still run.
    }
    throw;
  }
  ::lseek(input.get(), 0, SEEK_SET);
  return input;
}

std::vector<const char*> joined(std::vector<const char*> list,
                                const std::vector<std::string>& more) {
  for (const std::string& text : more) {
    list.push_back(text.c_str());
  }
  list.push_back(nullptr);
  return list;
}

std::string describe(int status) {
  if (WIFEXITED(status)) {
    return fmt::format("exit status {}", WEXITSTATUS(status));
  }
  return fmt::format("killed by signal {} ({})", WTERMSIG(status), ::strsignal(WTERMSIG(status)));
}

std::string reason_for(const job_outcome& ended, const job_limits& limits) {
  std::string reason = describe(ended.status);
  if (ended.timed_out) {
    reason = fmt::format("timed out after {}; {}", duration_text(limits.timeout), reason);
  }
  if (!ended.output_failure.empty()) {
    reason = fmt::format("{}; {}", ended.output_failure, reason);
  }
  if (!ended.last_errors.empty()) {
    reason += '\n' + ended.last_errors;
  }
  std::ranges::replace(reason, '\0', ' ');
  return reason;
}

void warn_of_leftovers(const message& job, const job_outcome& ended) {
  if (ended.leftovers_ended) {
    log::warn(fmt::format(
        "message {}: ended what its job had left running, so any output of that is incomplete; "
        "have the job wait for it, or see --linger",
        printable(job.id)));
  }
  if (ended.survivors) {
    log::warn(fmt::format(
        "message {}: a process of its job survived SIGKILL; it is another user's, or stuck in I/O",
        printable(job.id)));
  }
}

bool is_transient(const std::system_error& error) {
  const int code = error.code().value();
  return code == EAGAIN || code == ENOMEM || code == ENFILE || code == ETXTBSY;
}

}  // namespace

process_executor::process_executor(const job_command& command, launcher& starter,
                                   console_writer& console, job_limits limits,
                                   exit_statuses statuses)
    : command_(command),
      launcher_(starter),
      console_(console),
      limits_(limits),
      statuses_(std::move(statuses)),
      daemons_(starter.spare_files()),
      reaping_([this](const std::stop_token& stop) {
        // SIGCHLD would wake this thread for every job, and nothing else waits for a daemon's exit.
        while (sleep_unless_stopped(stop, reaping_period)) {
          launcher_.reap_orphans();
        }
      }) {}

void process_executor::execute(const message& job, const std::stop_token& stop) {
  job_outcome ended;
  try {
    ended = run_when_possible(job, stop);
  } catch (const start_error& refusal) {
    explain(refusal, job);
  } catch (const std::system_error& error) {
    throw worker_broken(error.what());
  }
  warn_of_leftovers(job, ended);
  // After a stop the consumer gives the message back, whatever is said here.
  if (ended.status != 0 || ended.timed_out || !ended.output_failure.empty()) {
    fail(ended);
  }
}

void process_executor::fail(const job_outcome& ended) const {
  const std::string reason = reason_for(ended, limits_);
  // The status of a job that the worker had to end says nothing of its message.
  if (WIFEXITED(ended.status) && !ended.timed_out && ended.output_failure.empty()) {
    if (statuses_.give_up_on.contains(WEXITSTATUS(ended.status))) {
      throw give_up(reason);
    }
    if (statuses_.busy_on.contains(WEXITSTATUS(ended.status))) {
      throw retry_after(statuses_.busy_delay, reason);
    }
  }
  throw std::runtime_error(reason);
}

std::chrono::nanoseconds process_executor::cpu_time() const noexcept {
  rusage usage{};
  ::getrusage(RUSAGE_CHILDREN, &usage);
  return std::chrono::seconds(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         std::chrono::microseconds(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

// A shortage of processes or memory is no fault of the message, and often ends with another job.
job_outcome process_executor::run_when_possible(const message& job, const std::stop_token& stop) {
  for (;;) {
    try {
      return run(job, stop);
    } catch (const start_error& error) {
      if (!is_transient(error) || stop.stop_requested()) {
        throw;
      }
      if (!warned_of_shortage_.test_and_set()) {
        log::warn(fmt::format("can't start a job, and will keep trying: {}", error.what()));
      }
      std::this_thread::sleep_for(pause_in_a_shortage);
    }
  }
}

job_outcome process_executor::run(const message& job, const std::stop_token& stop) {
  auto output = std::make_unique<job_output>(console_);
  session processes = start(job, *output);
  job_outcome ended = supervise(processes, *output, limits_, stop);
  daemons_.adopt(std::move(output), stop);
  return ended;
}

session process_executor::start(const message& job, const job_output& output) {
  const std::vector<std::string> arguments = command_.arguments_for(job);
  const std::vector<std::string> variables = job_command::variables_for(job);
  const descriptor input = input_holding(job.body);
  return launcher_.start(
      {.program = command_.program().c_str(),
       .arguments = joined({}, arguments),
       .environment = joined(command_.inherited_variables(), variables),
       .streams = {input.get(), output.write_end(stream::out), output.write_end(stream::err)}});
}

void process_executor::explain(const start_error& refusal, const message& job) const {
  std::string cause = refusal.code().message();
  switch (refusal.code().value()) {
    case E2BIG:
      throw too_long_to_pass(job.body);
    case ENOEXEC:
      cause = "it is not a program for this machine, nor a script that starts with #!";
      break;
    case ENOENT:
      if (::access(command_.program().c_str(), F_OK) == 0) {
        cause = "its interpreter was not found; check its #! line, also for a CRLF ending";
      }
      break;
    default:
      break;
  }
  throw worker_broken(fmt::format("can't run {}: {}", command_.program(), cause));
}

}  // namespace millrace::cli
