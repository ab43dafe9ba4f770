#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include <millrace/queue.hpp>

#include "queues/operator_watch.hpp"
#include "queues/sqlite/claim.hpp"
#include "queues/sqlite/connection.hpp"
#include "queues/sqlite/dead_worker_finder.hpp"
#include "queues/sqlite/totals.hpp"
#include "queues/sqlite/transitions.hpp"
#include "queues/sqlite/worker_liveness.hpp"

namespace millrace::detail::sqlite {

/// A worker on a queue file, with a connection of its own. An exchange is one transaction, so a
/// whole group of settlements and claims costs one flush to disk.
class file_subscription final : public subscription {
 public:
  file_subscription(const std::filesystem::path& file, std::size_t window,
                    std::function<void()> wake, queue_options options);

  std::vector<delivery> exchange(std::span<const settlement> settled, std::size_t room) override {
    return exchange_within(settled, room, SIZE_MAX);
  }
  std::vector<delivery> exchange_within(std::span<const settlement> settled, std::size_t room,
                                        std::size_t bytes) override;
  void set_window(std::size_t window) override { window_ = window; }
  bool isolate(std::uint64_t receipt) override;
  bool drained() override;
  void close() override;
  bool can_defer() const override { return true; }
  operator_notice take_notice() override { return watch_.take_notice(); }
  shortage why_short() override;

 private:
  using clock = std::chrono::steady_clock;

  static constexpr std::size_t largest_group = std::size_t{1} << 30U;

  void look_around();
  void give_back_unknown_loans();
  [[nodiscard]] bool has_work(std::size_t room);
  [[nodiscard]] std::vector<delivery> commit_all(std::size_t room, std::size_t bytes,
                                                 std::chrono::milliseconds timeout);
  [[nodiscard]] std::vector<delivery> commit_group(std::size_t room, std::size_t bytes,
                                                   std::chrono::milliseconds timeout);
  [[nodiscard]] claimed claim_allowed(std::size_t room, std::size_t bytes);
  void report_if_lasting(const busy_error& delay);

  const std::function<void()> wake_;
  const queue_options options_;
  const std::unique_ptr<connection> file_;
  worker_liveness workers_;
  const std::int64_t self_;
  const std::int64_t started_ = wall_time();
  std::size_t window_;

  std::uint64_t last_receipt_ = 0;
  std::unordered_map<std::uint64_t, std::int64_t> loans_;  // The message's id for each receipt.
  operator_watch watch_;
  clock::time_point next_look_;
  dead_worker_finder finder_;
  totals_reporter totals_;
  std::optional<clock::time_point> report_delay_at_;  // Set while exchanges find the file busy.
  std::size_t group_size_ = largest_group;  // Rows of a kind in one commit. A full disk lowers it.
  // The lesser is what the next is expected to take, since now and then one has a checkpoint.
  std::array<clock::duration, 2> last_commits_{};

  // For the next commit. They outlast one that fails.
  std::vector<loan_outcome> pending_;
  std::vector<std::int64_t> dead_workers_;
  bool needs_record_ = false;
  bool needs_repair_ = false;
};

}  // namespace millrace::detail::sqlite
