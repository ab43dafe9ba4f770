#pragma once

#include <iostream>

#include <gtest/gtest.h>

#include "brokers/rig/broker.hpp"

namespace millrace::test {

/// For the end of a test. The broker's side of a failure would otherwise be removed with it.
inline void show_log_on_failure(const broker& server) {
  if (testing::Test::HasFailure()) {
    std::cout << "The log of " << name_of(server.kind()) << " ends:\n" << server.end_of_log();
  }
}

}  // namespace millrace::test
