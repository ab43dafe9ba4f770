// The subcommands that hold back all of a queue's workers. A restriction may come before the first
// push, so it creates the queue, with a warning in case the name is mistyped.

#include "commands.hpp"
#include "io/console.hpp"
#include "io/log.hpp"
#include "json.hpp"
#include "text.hpp"

namespace millrace::cli {
namespace {

bool restricts(const queue_limits& change) {
  return change.rate.starts.value_or(unbounded) != unbounded ||
         change.concurrency.value_or(unbounded) != unbounded;
}

void report_pause(bool paused, bool as_json) {
  if (as_json) {
    print(json_object("paused", paused) + '\n');
  } else {
    log::info(paused ? "paused: running jobs finish, and no more start until millrace resume"
                     : "resumed");
  }
}

}  // namespace

int limit(const queue_access& access, const queue_limits& change, bool as_json) {
  access.require_admin();
  const std::unique_ptr<queue> target =
      restricts(change) ? access.open_expecting_messages() : access.open_existing();
  if (change.rate.starts || change.concurrency) {
    target->admin().limit(change);
  }
  const queue_limits now = target->admin().status().limits;
  print((as_json ? json_text(now) : limits_text(now)) + '\n');
  return exit_success;
}

int pause(const queue_access& access, bool as_json) {
  access.require_admin();
  access.open_expecting_messages()->admin().pause();
  report_pause(true, as_json);
  return exit_success;
}

int resume(const queue_access& access, bool as_json) {
  access.require_admin();
  access.open_existing()->admin().resume();
  report_pause(false, as_json);
  return exit_success;
}

}  // namespace millrace::cli
