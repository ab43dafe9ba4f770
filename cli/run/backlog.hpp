#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <stop_token>
#include <unordered_map>

#include "run/job_identity.hpp"

namespace millrace::cli {

/// A job's place among the messages of the input, from 1.
using job_number = std::uint64_t;

/// The jobs that have been read and are not finished. Its bound is what holds the producer back.
///
/// It is far more than the threads need, so that other keys, and the jobs behind a slow one under
/// --keep-order, can be found and go on.
///
/// Thread safety: every member may be called from any thread.
class backlog {
 public:
  static constexpr std::size_t most_jobs = 10'000;
  static constexpr std::size_t most_bytes = std::size_t{16} << 20U;

  struct entry {
    std::uint64_t line = 0;
    std::size_t bytes = 0;
    job_identity identity{};
  };

  /// It takes two jobs for each thread, however many or large that makes them.
  explicit backlog(std::size_t threads) : least_jobs_(2 * threads) {}

  /// False if it is now full.
  [[nodiscard]] bool add(job_number number, const entry& job);

  /// Waits until there is room for a good many more, or for a stop.
  void await_room(const std::stop_token& stop);

  /// Empty once it has been removed.
  [[nodiscard]] std::optional<entry> find(job_number number) const;
  void remove(job_number number);
  [[nodiscard]] std::size_t size() const;

 private:
  [[nodiscard]] bool is_below(double share) const;

  const std::size_t least_jobs_;
  mutable std::mutex mutex_;  // Guards the rest.
  std::unordered_map<job_number, entry> jobs_;
  std::size_t bytes_ = 0;
  std::condition_variable_any shrunk_;
};

}  // namespace millrace::cli
