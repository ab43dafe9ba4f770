#pragma once

#include <string>

#include "queues/rig/keyed_storm.hpp"
#include "support/parts.hpp"

namespace millrace::bench {

inline void report_damage(const test::trace_damage& damage) {
  using std::to_string;
  row("Runs, of which failed and cut off",
      to_string(damage.runs) + ", " + to_string(damage.failed) + ", " + to_string(damage.cut_off));
  row("Lost", to_string(damage.lost));
  row("Out of order", to_string(damage.out_of_order));
  row("Overlaps in a key", to_string(damage.overlaps));
  row("Starts over the shared limit of " + to_string(test::keyed_storm::limit),
      to_string(damage.over_limit));
  row("Most running at once", to_string(damage.most_at_once));
}

}  // namespace millrace::bench
