#pragma once

#include <cstddef>
#include <string>

#include <millrace/queue_admin.hpp>

// A message as people read it. All that comes from the queue is made safe for a terminal.
namespace millrace::cli {

/// summary_line needs no more of a body than this.
inline constexpr std::size_t summary_body_size = 61;

/// One line, whose first two words are the id and the state.
[[nodiscard]] std::string summary_line(const message_info& info);

/// A row for each thing that is known of it.
[[nodiscard]] std::string full_text(const message_info& info);

/// "web-1, process 4242".
[[nodiscard]] std::string worker_text(const worker_info& worker);

}  // namespace millrace::cli
