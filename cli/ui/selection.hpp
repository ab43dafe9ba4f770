#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <millrace/queue_admin.hpp>

#include "ui/http.hpp"

namespace millrace::cli::ui {

/// As queue_admin::show, but it reads little of a large body.
[[nodiscard]] std::optional<message_info> find_message(queue_admin& admin, const std::string& id,
                                                       std::size_t max_body_size);

/// The messages that an action is for. Two guards keep it to what the operator was shown:
///
/// - Each `id` may have a `pushed`, since a queue that replaces another uses its ids again.
/// - The dead letters with a `reason`, or `all=true`, may be limited to the oldest `most`.
class selection {
 public:
  /// Throws usage_error unless the request has exactly one of id, reason and all=true. All must be
  /// asked for by name, so that a list of ids that came out empty deletes nothing.
  explicit selection(const request& asked);

  [[nodiscard]] bool is_by_id() const { return !ids_.empty(); }
  [[nodiscard]] bool is_every_dead_letter() const { return !is_by_id() && !reason_ && !most_; }

  /// For the log.
  [[nodiscard]] std::string text() const;

  using visitor = std::function<void(std::span<const std::string> ids)>;

  /// Throws action_refused, before any visit, if an id is no longer that of the message shown.
  void for_each_batch(queue& source, const visitor& visit) const;

 private:
  void require_same_messages(queue_admin& admin) const;

  std::vector<std::string> ids_;
  std::vector<std::string> push_times_;
  std::optional<std::string> reason_;
  std::optional<std::size_t> most_;
};

}  // namespace millrace::cli::ui
