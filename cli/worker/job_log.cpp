#include "worker/job_log.hpp"

#include <cerrno>
#include <string_view>

#include <fcntl.h>
#include <poll.h>

#include "io/waiting.hpp"
#include "json.hpp"

namespace millrace::cli {
namespace {

std::string_view name_of(job_result result) {
  if (result == job_result::done) {
    return "done";
  }
  return result == job_result::busy ? "busy" : "failed";
}

}  // namespace

job_log::job_log(const std::string& path)
    : failure_("--job-log: can't write to " + path),
      file_(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666), failure_) {
  ::fcntl(file_.get(), F_SETFL, O_APPEND | O_NONBLOCK);
}

void job_log::add(const message& job, const job_report& report,
                  std::chrono::system_clock::time_point started, std::chrono::nanoseconds length,
                  const std::stop_token& stop) {
  const std::string line =
      json_text({.job = job,
                 .started = started,
                 .length = length,
                 .result = stop.stop_requested() ? "interrupted" : name_of(report.result),
                 .wait_status = report.status,
                 .timed_out = report.timed_out,
                 .reason = report.reason}) +
      '\n';
  const std::scoped_lock lock(mutex_);
  for (std::string_view rest = line; !rest.empty();) {
    if (const ssize_t count = ::write(file_.get(), rest.data(), rest.size()); count >= 0) {
      rest.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno != EAGAIN && errno != EINTR) {
      throw_errno(failure_);
    } else if (!wait_for(file_.get(), POLLOUT, std::chrono::steady_clock::time_point::max(),
                         stop)) {
      return;
    }
  }
}

}  // namespace millrace::cli
