#pragma once

// For tests that work a subscription themselves, without a consumer.

#include <cstddef>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include <millrace/queue.hpp>

#include "support/signals.hpp"

namespace millrace::test {

/// Takes this many deliveries, and throws if they do not come.
inline std::vector<delivery> take(subscription& loans, std::size_t count) {
  std::vector<delivery> taken;
  const auto has_all = [&] {
    for (delivery& each : loans.exchange({}, count - taken.size())) {
      taken.push_back(std::move(each));
    }
    return taken.size() == count;
  };
  if (!eventually(has_all)) {
    throw std::logic_error("only " + std::to_string(taken.size()) + " messages came");
  }
  return taken;
}

inline void settle(subscription& loans, const settlement& how) {
  EXPECT_THAT(loans.exchange({&how, 1}, 0), testing::IsEmpty());
}

/// Takes one message, and vanishes with it as a killed worker does. Returns what it took.
inline delivery take_and_vanish(queue& source) {
  return take(*source.subscribe(1, [] {}), 1)[0];
}

}  // namespace millrace::test
