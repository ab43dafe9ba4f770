#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <millrace/queue_admin.hpp>

#include "queues/admin_rules.hpp"
#include "queues/memory/shared_state.hpp"

namespace millrace::detail::memory {

class memory_admin final : public queue_admin {
 public:
  explicit memory_admin(shared_state& state) : state_(state) {}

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

 private:
  /// Makes a change under the lock, then has the workers look.
  void change(const std::function<void()>& apply);

  /// The first match in (after, last], to which `after` moves on.
  std::optional<message_info> next_match(const message_filter& filter, message_id& after,
                                         message_id last);

  // These require the queue's lock.
  [[nodiscard]] const record& find(message_id id) const;
  [[nodiscard]] std::set<message_id> checked(const std::vector<std::string>& ids,
                                             admin_action action) const;
  [[nodiscard]] message_info describe(const record& entry, std::size_t max_body_size) const;
  void recall();

  shared_state& state_;
};

}  // namespace millrace::detail::memory
