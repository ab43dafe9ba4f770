// The subcommands that see and steer single messages.

#include <system_error>
#include <utility>

#include "change_report.hpp"
#include "commands.hpp"
#include "io/console.hpp"
#include "io/log.hpp"
#include "json.hpp"
#include "message_text.hpp"

namespace millrace::cli {
namespace {

void print_messages(queue_admin& admin, message_filter filter, bool as_json) {
  if (!as_json) {
    filter.max_body_size = summary_body_size;
  }
  bool none = true;
  admin.list(filter, [&](const message_info& each) {
    const bool first = std::exchange(none, false);
    print(as_json ? (first ? "[\n" : ",\n") + json_text(each) : summary_line(each));
  });
  if (as_json) {
    print(none ? "[]\n" : "\n]\n");
  } else if (none) {
    log::info(filter.state || filter.key ? "no such messages" : "no messages");
  }
}

}  // namespace

int list(const queue_access& access, const message_filter& filter, bool as_json) {
  access.require_admin();
  try {
    print_messages(access.open_existing()->admin(), filter, as_json);
  } catch (const std::system_error& error) {
    // A reader such as head has all that it wants.
    if (error.code() != std::errc::broken_pipe) {
      throw;
    }
  }
  return exit_success;
}

int show(const queue_access& access, const std::string& id, bool as_json) {
  access.require_admin();
  const message_info info = access.open_existing()->admin().show(id);
  print(as_json ? json_text(info) + '\n' : full_text(info));
  return exit_success;
}

int cancel(const queue_access& access, const id_list& ids, bool as_json) {
  access.require_admin();
  access.open_existing()->admin().cancel(ids);
  change_report{"cancelled", "message", "cancelled", as_json}.give(ids);
  return exit_success;
}

int promote(const queue_access& access, const id_list& ids, bool as_json) {
  access.require_admin();
  access.open_existing()->admin().promote(ids);
  change_report{"promoted", "message", "made ready", as_json}.give(ids);
  return exit_success;
}

}  // namespace millrace::cli
