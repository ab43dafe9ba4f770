#include <utility>

#include <fmt/core.h>

#include <millrace/detail/queue_counter.hpp>

#include "change_report.hpp"
#include "commands.hpp"
#include "io/console.hpp"
#include "io/log.hpp"
#include "json.hpp"
#include "text.hpp"

namespace millrace::cli {
namespace {

// After its first line, a reason is what the job last wrote to standard error.
std::string for_people(const dead_letter& letter) {
  constexpr std::size_t most_of_a_body = 1024;
  return fmt::format("message {}, after {}: {}\n", printable(letter.content.id),
                     counted(letter.content.attempt, "attempt"),
                     excerpt(letter.content.body, most_of_a_body)) +
         (letter.reason.empty() ? "" : "  " + first_line(letter.reason) + '\n') +
         indented(later_lines(letter.reason), "  | ");
}

void warn_of_duplicates_left_dead(queue& source) {
  std::uint64_t left = 0;
  if (queue_admin* const admin = detail::admin_of(source)) {
    admin->list({.state = message_state::dead},
                [&](const message_info& each) { left += each.content.unique.empty() ? 0U : 1U; });
  }
  if (left > 0) {
    log::warn(counted(left, "dead letter") +
              " left: one stays dead while an unfinished message has its unique value");
  }
}

}  // namespace

int list_dead(const queue_access& access, dead_format format) {
  bool none = true;
  access.open_existing()->list_dead([&](const dead_letter& letter) {
    const bool first = std::exchange(none, false);
    switch (format) {
      case dead_format::text:
        return print(for_people(letter));
      case dead_format::json:
        return print((first ? "[\n" : ",\n") + json_text(letter));
      case dead_format::bodies:
        return print(letter.content.body + '\0');
    }
  });
  if (format == dead_format::json) {
    print(none ? "[]\n" : "\n]\n");
  } else if (none) {
    log::info("no dead letters");
  }
  return exit_success;
}

int retry_dead(const queue_access& access, const id_list& ids, bool as_json) {
  const change_report report{"retried", "dead letter", "made ready again", as_json};
  if (ids.empty()) {
    const std::unique_ptr<queue> source = access.open_existing();
    report.give(source->retry_dead());
    warn_of_duplicates_left_dead(*source);
  } else {
    access.require_admin();
    access.open_existing()->admin().retry_dead(ids);
    report.give(ids);
  }
  return exit_success;
}

int purge_dead(const queue_access& access, const id_list& ids, bool as_json) {
  const change_report report{"purged", "dead letter", "deleted", as_json};
  if (ids.empty()) {
    report.give(access.open_existing()->purge_dead());
  } else {
    access.require_admin();
    access.open_existing()->admin().purge_dead(ids);
    report.give(ids);
  }
  return exit_success;
}

}  // namespace millrace::cli
