#include "jobs/start_policy.hpp"

#include <chrono>
#include <thread>

#include <fmt/core.h>

#include <millrace/consumer.hpp>

#include "io/log.hpp"
#include "jobs/argument_template.hpp"

namespace millrace::cli {
namespace {

constexpr std::chrono::milliseconds pause_in_a_shortage{100};

bool is_transient(const std::system_error& error) {
  const int code = error.code().value();
  return code == EAGAIN || code == ENOMEM || code == ENFILE || code == ETXTBSY;
}

}  // namespace

job_report start_policy::execute(job_executor& executor, const message& job,
                                 const std::stop_token& stop) {
  try {
    return execute_when_possible(executor, job, stop);
  } catch (const start_error& refusal) {
    if (refusal.code().value() == E2BIG) {
      return {.result = job_result::dead, .reason = too_long_to_pass(job.body).what()};
    }
    throw worker_broken(fmt::format("can't run {}: {}", program_, cause_of(refusal)));
  } catch (const std::system_error& error) {
    throw worker_broken(error.what());
  } catch (const give_up& verdict) {
    return {.result = job_result::dead, .reason = verdict.what()};
  } catch (const std::runtime_error& failure) {
    return {.result = job_result::retry, .reason = failure.what()};
  }
}

// A shortage of processes or memory is no fault of the message, and often ends with another job.
job_report start_policy::execute_when_possible(job_executor& executor, const message& job,
                                               const std::stop_token& stop) {
  for (;;) {
    try {
      return executor.execute(job, stop);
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

std::string start_policy::cause_of(const start_error& refusal) const {
  if (refusal.code().value() == ENOEXEC) {
    return "it is not a program for this machine, nor a script that starts with #!";
  }
  if (refusal.code().value() == ENOENT && ::access(program_.c_str(), F_OK) == 0) {
    return "its interpreter was not found; check its #! line, also for a CRLF ending";
  }
  return refusal.code().message();
}

}  // namespace millrace::cli
