#pragma once

#include <chrono>

#include <millrace/queue.hpp>

#include "queues/statistics.hpp"

// How a worker counts what it has yet to add to its queue's settlement_totals.
namespace millrace::detail {

inline constexpr std::chrono::milliseconds totals_report_period{500};

inline void tally(settlement_totals& totals, verdict outcome) {
  if (outcome == verdict::acknowledge) {
    ++totals.done;
  } else if (outcome != verdict::give_back) {
    ++totals.failed;
  }
}

[[nodiscard]] inline settlement_totals operator+(const settlement_totals& one,
                                                 const settlement_totals& other) {
  return {.done = one.done + other.done, .failed = one.failed + other.failed};
}

}  // namespace millrace::detail
