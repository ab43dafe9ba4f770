#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <millrace/queue_admin.hpp>

#include "queues/admin_rules.hpp"
#include "queues/postgres/connection_pool.hpp"
#include "queues/statistics.hpp"

namespace millrace::detail::postgres {

/// An operator's calls on a queue in PostgreSQL: the other half of schema/steer.sql.
class postgres_admin final : public queue_admin, public queue_statistics {
 public:
  struct clearance {
    std::uint64_t seen = 0;
    std::uint64_t cleared = 0;
  };

  explicit postgres_admin(connection_pool& pool) : pool_(pool) {}

  void list(const message_filter& filter,
            const std::function<void(const message_info&)>& visit) override;
  message_info show(const std::string& id) override;
  void cancel(const std::vector<std::string>& ids) override;
  void promote(const std::vector<std::string>& ids) override;
  void retry_dead(const std::vector<std::string>& ids) override;
  void purge_dead(const std::vector<std::string>& ids) override;
  void pause() override;
  void resume() override;
  void limit(const queue_limits& limits) override;
  queue_status status() override;

  queue_activity activity() override;
  std::vector<message_group> longest_keys(std::size_t most) override;
  std::vector<message_group> commonest_reasons(std::size_t most) override;
  search_step find_dead(std::string_view summary, const std::string& after,
                        std::size_t most) override;

  /// Retries or purges every dead letter, in batches that let workers in between.
  clearance clear_dead(admin_action action);

 private:
  void steer(admin_action action, std::string_view name, const std::vector<std::string>& ids);

  connection_pool& pool_;
};

}  // namespace millrace::detail::postgres
