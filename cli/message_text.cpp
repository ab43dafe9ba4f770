#include "message_text.hpp"

#include <cstddef>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "json.hpp"
#include "state_names.hpp"
#include "text.hpp"

namespace millrace::cli {
namespace {

constexpr const char* waiting_note = "waits for its key";
constexpr const char* cancelled_note = "cancelled, and its job is being ended";

std::vector<std::string> notes_on(const message_info& info) {
  constexpr std::size_t most_of_an_error = 200;
  std::vector<std::string> notes;
  if (info.started) {
    notes.push_back("started " + relative_time_text(*info.started));
  }
  if (info.worker) {
    notes.push_back("on " + worker_text(*info.worker));
  }
  if (info.cancelled) {
    notes.emplace_back(cancelled_note);
  }
  if (info.waits_for_key) {
    notes.emplace_back(waiting_note);
  }
  if (info.due) {
    notes.push_back("due " + relative_time_text(*info.due));
  }
  if (!info.last_error.empty()) {
    notes.push_back("last error: " + first_line(info.last_error.substr(0, most_of_an_error)));
  }
  return notes;
}

std::string state_text(const message_info& info) {
  std::string text(name_of(info.state));
  if (info.waits_for_key) {
    text += fmt::format("; {}", waiting_note);
  }
  if (info.cancelled) {
    text += fmt::format("; {}", cancelled_note);
  }
  return text;
}

std::string control_rows(const message& content) {
  std::string text;
  if (!content.key.empty()) {
    text += row("key", in_quotes(content.key));
  }
  if (content.priority != 0) {
    text += row("priority", std::to_string(content.priority));
  }
  if (!content.unique.empty()) {
    text += row("unique", in_quotes(content.unique));
  }
  return text;
}

std::string history_rows(const message_info& info) {
  std::string text;
  if (info.pushed) {
    text += row("pushed", time_text(*info.pushed));
  }
  if (info.started) {
    text += row("started", time_text(*info.started));
  }
  if (info.worker) {
    text += row("worker", worker_text(*info.worker));
  }
  if (info.due) {
    text += row("due", time_text(*info.due));
  }
  if (!info.last_error.empty()) {
    // After its first line, an error is what the job last wrote to standard error.
    text += row("last error", first_line(info.last_error)) +
            indented(later_lines(info.last_error), "           | ");
  }
  return text;
}

std::string content_rows(const message& content) {
  constexpr std::size_t most_shown = 4096;
  std::string text;
  for (const auto& [name, value] : content.headers) {
    text += row("header", fmt::format("{}={}", printable(name), excerpt(value, most_shown)));
  }
  std::string body = excerpt(content.body, most_shown);
  if (content.body.size() > most_shown) {
    body += fmt::format(" ({} bytes; --json gives them all)", content.body.size());
  }
  return text + row("body", body);
}

}  // namespace

std::string summary_line(const message_info& info) {
  constexpr std::size_t most_shown = summary_body_size - 1;  // The last shows that there is more.
  const message& content = info.content;
  std::string line = fmt::format("{:<6} {:<9}  attempt {}", printable(content.id),
                                 name_of(info.state), content.attempt);
  if (!content.key.empty()) {
    line += "  key " + excerpt(content.key, most_shown);
  }
  if (content.priority != 0) {
    line += fmt::format("  priority {}", content.priority);
  }
  const std::vector<std::string> notes = notes_on(info);
  return fmt::format("{}  {}{}{}\n", line, excerpt(content.body, most_shown),
                     notes.empty() ? "" : "  ", fmt::join(notes, "; "));
}

std::string full_text(const message_info& info) {
  return row("id", printable(info.content.id)) + row("state", state_text(info)) +
         row("attempt", std::to_string(info.content.attempt)) + control_rows(info.content) +
         history_rows(info) + content_rows(info.content);
}

std::string worker_text(const worker_info& worker) {
  return fmt::format("{}, process {}", printable(worker.host), worker.process);
}

}  // namespace millrace::cli
