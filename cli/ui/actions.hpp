#pragma once

#include <millrace/queue.hpp>

#include "json_values.hpp"
#include "ui/http.hpp"

// What the page can do to a queue. Each is logged, and answers as its subcommand does with --json.
namespace millrace::cli::ui {

/// These four take a selection, the first two only by id. They pass over a message that is not in
/// a state for them, and throw if that is so of every id.
[[nodiscard]] json cancel(queue& target, const request& asked);
[[nodiscard]] json promote(queue& target, const request& asked);
[[nodiscard]] json retry(queue& target, const request& asked);
[[nodiscard]] json purge(queue& target, const request& asked);

[[nodiscard]] json pause(queue& target, const request& asked);
[[nodiscard]] json resume(queue& target, const request& asked);

/// It takes `rate`, `concurrency` or both, as `millrace limit` does.
[[nodiscard]] json limit(queue& target, const request& asked);

}  // namespace millrace::cli::ui
