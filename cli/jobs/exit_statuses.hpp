#pragma once

#include <set>

#include <millrace/interval.hpp>

namespace millrace::cli {

/// The exit statuses that mean more than "failed". None is zero, or in both sets.
struct exit_statuses {
  std::set<int> give_up_on{};
  std::set<int> busy_on{};
  interval busy_delay{};
};

}  // namespace millrace::cli
