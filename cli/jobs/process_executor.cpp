#include "jobs/process_executor.hpp"

#include <memory>
#include <utility>

#include <fcntl.h>
#include <sys/mman.h>

#include <fmt/core.h>

#include "io/log.hpp"
#include "io/waiting.hpp"
#include "jobs/cpu_time.hpp"
#include "jobs/supervisor.hpp"
#include "text.hpp"

namespace millrace::cli {
namespace {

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

descriptor empty_input_for(job_input input) {
  return input == job_input::nothing
             ? descriptor(::open("/dev/null", O_RDONLY | O_CLOEXEC), "can't open /dev/null")
             : descriptor();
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

}  // namespace

process_executor::process_executor(const job_command& command, launcher& starter,
                                   console_writer& console, job_options options)
    : command_(command),
      launcher_(starter),
      console_(console),
      options_(std::move(options)),
      empty_input_(empty_input_for(options_.input)),
      daemons_(starter.spare_files()),
      watches_input_(options_.input == job_input::body_unasked &&
                     command.arguments().passes_the_body()),
      reaping_([this](const std::stop_token& stop) {
        while (sleep_unless_stopped(stop, launcher::reaping_period)) {
          launcher_.reap_orphans();
        }
      }) {}

job_report process_executor::execute(const message& job, const std::stop_token& stop) {
  auto output =
      std::make_unique<job_output>(console_, std::array{stream::out, stream::err}, options_.output);
  const job_outcome ended = run(job, *output, stop);
  job_report report = report_on(ended);
  report.output = output->take_held();
  daemons_.adopt(std::move(output), stop);
  warn_of_leftovers(job, ended);
  return report;
}

std::chrono::nanoseconds process_executor::cpu_time() {
  return cpu_time_of_reaped_children();
}

job_outcome process_executor::run(const message& job, job_output& output,
                                  const std::stop_token& stop) {
  const std::vector<std::string> arguments = command_.arguments().fill(job);
  descriptor input = empty_input_ ? descriptor() : input_holding(job.body);
  session processes = launcher_.start(
      command_.plan(arguments, job_command::variables_for(job),
                    {(input ? input : empty_input_).get(), output.write_end(stream::out),
                     output.write_end(stream::err)}));
  if (!watches_input_) {
    input = {};
  }
  job_outcome ended = supervise(processes, output, options_.limits, stop);
  warn_if_read(input);
  return ended;
}

job_report process_executor::report_on(const job_outcome& ended) const {
  if (ended.status == 0 && !ended.timed_out && ended.output_failure.empty()) {
    return {.status = 0};
  }
  job_report report = failure_report(
      ended.timed_out ? "timed out after " + duration_text(options_.limits.timeout) : "", ended,
      options_.statuses);
  report.timed_out = ended.timed_out;
  return report;
}

// The job shares its position in the file with this descriptor.
void process_executor::warn_if_read(const descriptor& input) {
  if (input && ::lseek(input.get(), 0, SEEK_CUR) > 0 && watches_input_.exchange(false)) {
    log::warn(
        "a job was given its body as an argument, and also read it from standard input, which a "
        "program such as ffmpeg takes for key presses; give --no-stdin, or --stdin if that is "
        "meant");
  }
}

}  // namespace millrace::cli
