#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <millrace/queue_admin.hpp>

#include "queues/admin_rules.hpp"
#include "queues/sqlite/file_session.hpp"
#include "queues/statistics.hpp"

namespace millrace::detail::sqlite {

/// An operator's calls on a queue file. Each change is one transaction.
class file_admin final : public queue_admin, public queue_statistics {
 public:
  explicit file_admin(file_session& session) : session_(session) {}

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

 private:
  using step = std::function<void(database&, std::int64_t id, message_state)>;

  /// The next messages up to the id `last` that match, moving `after` past them.
  [[nodiscard]] std::vector<message_info> read_page(const message_filter& filter,
                                                    std::int64_t& after, std::int64_t last,
                                                    unsigned empty_pages);
  static void apply(file_session::lease& file, admin_action action,
                    const std::vector<std::string>& ids, const step& change);

  file_session& session_;
};

}  // namespace millrace::detail::sqlite
