#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include <millrace/queue_admin.hpp>

namespace millrace::cli {

struct state_name {
  message_state state;
  std::string_view name;
};

/// As --state takes them, and as listings show them.
inline constexpr std::array<state_name, 4> state_names{{{message_state::ready, "ready"},
                                                        {message_state::in_flight, "in_flight"},
                                                        {message_state::delayed, "delayed"},
                                                        {message_state::dead, "dead"}}};

[[nodiscard]] inline std::string_view name_of(message_state state) {
  return std::ranges::find(state_names, state, &state_name::state)->name;
}

}  // namespace millrace::cli
