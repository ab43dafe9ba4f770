#include <fmt/core.h>

#include <millrace/detail/queue_counter.hpp>

#include "commands.hpp"
#include "io/console.hpp"
#include "json.hpp"
#include "message_text.hpp"
#include "text.hpp"

namespace millrace::cli {
namespace {

std::string count_row(std::string_view name, const std::optional<std::uint64_t>& count) {
  return row(name, count ? std::to_string(*count) : "unknown");
}

std::string for_people(const queue_counts& counts) {
  return count_row("ready", counts.ready) + count_row("in flight", counts.in_flight) +
         count_row("delayed", counts.delayed) + count_row("dead", counts.dead);
}

// Scripts find a count by its name, so no later line has one of those names in it.
std::string for_people(const queue_status& status) {
  std::string text =
      for_people(status.counts) +
      row("oldest", status.oldest_ready_age ? duration_text(*status.oldest_ready_age) : "none") +
      row("paused", status.paused ? "yes" : "no") + row("limits", limits_text(status.limits)) +
      row("workers", std::to_string(status.workers.size()));
  for (const worker_info& each : status.workers) {
    text += fmt::format("  {}, holds {}, since {}\n", worker_text(each), each.held,
                        time_text(each.started));
  }
  return text;
}

}  // namespace

int status(const queue_access& access, bool as_json) {
  const auto text_of = [&](const auto& figures) {
    return as_json ? json_text(figures) + '\n' : for_people(figures);
  };
  std::string text;
  {  // A slow reader must not keep the queue open.
    const std::unique_ptr<queue> source = access.open_existing();
    queue_admin* const admin = detail::admin_of(*source);
    text = admin != nullptr ? text_of(admin->status()) : text_of(source->counts());
  }
  print(text);
  return exit_success;
}

}  // namespace millrace::cli
