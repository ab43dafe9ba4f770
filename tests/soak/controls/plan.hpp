#pragma once

#include <chrono>
#include <cstdint>

// What the soak's driver, its workers and its audits agree on.
namespace millrace::test::soak {

using namespace std::chrono_literals;

// Each worker, of the library or of the command, has these settings.
inline constexpr int threads = 4;
inline constexpr int queue_capacity = 2;
inline constexpr int places = threads + queue_capacity;
inline constexpr int own_rate = 90;  ///< Starts a second. Its burst is 1.
inline constexpr int max_attempts = 4;
inline constexpr std::chrono::milliseconds backoff = 40ms;
inline constexpr std::chrono::milliseconds busy_for = 60ms;

/// How many live at a time. Workers are numbered as they start, and the first two are never killed.
inline constexpr int workers = 4;
inline constexpr std::int64_t lasting_library = 0;
inline constexpr std::int64_t lasting_command = 1;

inline constexpr int shared_burst = 3;

}  // namespace millrace::test::soak
