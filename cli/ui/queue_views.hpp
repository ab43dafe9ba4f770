#pragma once

#include "json_values.hpp"
#include "ui/monitor.hpp"

// What the page shows of a whole queue. None of these waits for the queue.
namespace millrace::cli::ui {

/// As `status --json`, with how old the figures are, and any error.
[[nodiscard]] json status_view(monitor& figures);

/// The charts, the trend of the depth, and the longest keys.
[[nodiscard]] json overview(monitor& figures);

[[nodiscard]] json reasons_view(monitor& figures);

[[nodiscard]] json array_for(const message_groups& groups);

}  // namespace millrace::cli::ui
