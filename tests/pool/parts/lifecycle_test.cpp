#include "pool/lifecycle.hpp"

#include <thread>

#include <gtest/gtest.h>

#include "support/signals.hpp"

namespace millrace::detail {
namespace {

TEST(lifecycle, only_moves_forward) {
  port::mutex mutex;
  waking_lock lock(mutex);
  lifecycle life;
  EXPECT_FALSE(life.wait_for(lock, pool_state::draining, port::now()));
  life.advance_to(lock, pool_state::stopping);
  life.advance_to(lock, pool_state::draining);
  EXPECT_EQ(life.state(), pool_state::stopping);
  EXPECT_TRUE(life.wait_for(lock, pool_state::draining, port::now()));
}

TEST(lifecycle, one_idle_moment_ends_a_wait_however_soon_it_passes) {
  port::mutex mutex;
  lifecycle life;
  test::tally returned;
  const std::jthread waiter([&] {
    waking_lock lock(mutex);
    life.wait_idle(lock);
    returned.add();
  });
  EXPECT_TRUE(test::eventually([&] {
    waking_lock lock(mutex);
    const bool was_awaited = life.awaits_idleness();
    life.notify_idle(lock);
    return was_awaited && !life.awaits_idleness();
  }));
  EXPECT_TRUE(returned.reaches(1));
}

}  // namespace
}  // namespace millrace::detail
