#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "commands.hpp"
#include "queue_access.hpp"

namespace millrace::cli {

enum class action {
  print_text,
  run,
  push,
  work,
  status,
  list_dead,
  retry_dead,
  purge_dead,
  list,
  show,
  cancel,
  promote,
  limit,
  pause,
  resume,
  ui,
  schema,
  demo
};

/// Everything that the arguments can ask for.
struct invocation {
  action chosen = action::print_text;
  std::string text{};  ///< The help, the version or a script for completion.
  bool quiet = false;
  queue_access access{};
  run_request running{};
  input_options pushing{};
  work_request working{};
  ui_request serving{};
  std::optional<std::size_t> max_threads{};
  std::optional<interval> lease{};
  bool as_json = false;
  id_list ids{};
  message_filter filter{};
  queue_limits limits{};
  dead_format listing = dead_format::text;
};

}  // namespace millrace::cli
