#pragma once

#include <chrono>
#include <cstddef>
#include <optional>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <millrace/thread_pool.hpp>

#include "support/signals.hpp"

namespace millrace::test {

using namespace std::chrono_literals;

inline constexpr auto nothing = [] {};

/// Posts tasks that wait at the gate until the pool is full, and returns how many it took.
inline std::size_t fill(thread_pool& pool, gate& held) {
  std::size_t accepted = 0;
  while (pool.try_post(held.holder()) == admission::accepted) {
    ++accepted;
  }
  return accepted;
}

/// Holds up `threads` workers at a gate that nobody has reached yet.
inline void occupy(thread_pool& pool, gate& held, std::size_t threads = 1) {
  for (std::size_t i = 0; i < threads; ++i) {
    pool.post(held.holder());
  }
  ASSERT_TRUE(held.holds(threads));
}

/// Waits until one of the pool's statistics has a value.
template <class T>
[[nodiscard]] bool comes_to(const thread_pool& pool, T pool_stats::* field,
                            std::type_identity_t<T> value) {
  return eventually([&] { return pool.stats().*field == value; });
}

/// Waits until the pool is idle, checks its accounts, and returns them.
inline pool_stats at_rest(thread_pool& pool) {
  EXPECT_TRUE(comes_to(pool, &pool_stats::queued, 0));
  pool.wait_idle();
  const pool_stats s = pool.stats();
  EXPECT_EQ(s.running + s.queued, 0);
  EXPECT_EQ(s.offered, s.completed + s.refused + s.cancelled + s.dropped + s.expired +
                           s.handed_back + s.diverted);
  return s;
}

/// The reason with which `action` throws `Error`; nothing if it returns.
template <class Error, class Action>
auto reason_thrown(Action action) -> std::optional<decltype(std::declval<Error>().reason())> {
  try {
    action();
  } catch (const Error& error) {
    return error.reason();
  }
  return std::nullopt;
}

template <class Action>
std::optional<admission> refusal_of(Action action) {
  return reason_thrown<rejected>(action);
}

template <class T>
std::optional<discard_reason> fate_of(future<T>& result) {
  EXPECT_TRUE(result.wait_for(timeout));
  return reason_thrown<discarded>([&] { result.get(); });
}

/// Matches an action that throws `Error` with `text` in its message.
template <class Error>
auto throws_naming(const char* text) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(text));
}

}  // namespace millrace::test
