#pragma once

#include <string>

#include <millrace/queue.hpp>

#include "json_values.hpp"
#include "ui/http.hpp"

// What the page shows of messages. Each has the members of `show --json`, cut to a size that a
// browser can bear, and `body_size`.
namespace millrace::cli::ui {

/// A page of messages, by `state` and `key`, or of dead letters, by `reason`. It begins after the
/// id `after`, and its `next` is the value of that for the next page.
[[nodiscard]] json messages_view(queue& source, const request& asked);

[[nodiscard]] json message_view(queue& source, const std::string& id);

/// For a broker, whose dead letters can only be read all together: the reasons, and the first page.
[[nodiscard]] json dead_letters_view(queue& source);

}  // namespace millrace::cli::ui
