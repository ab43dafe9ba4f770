#pragma once

#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>

#include "queues/memory/record.hpp"

namespace millrace::detail::memory {

/// Which message has each key's turn, and which wait for it. A key with neither takes no memory.
class key_turns {
 public:
  [[nodiscard]] std::optional<message_id> holder(const std::string& key) const {
    const auto found = keys_.find(key);
    return found == keys_.end() ? std::nullopt : std::optional(found->second.holder);
  }

  /// Requires that the key has a holder.
  [[nodiscard]] bool holder_is_oldest(const std::string& key) const {
    const auto& [holder, waiting] = keys_.at(key);
    return waiting.empty() || holder < *waiting.begin();
  }

  /// True if `id` got the turn, because nobody had it. Otherwise it waits.
  bool join(const std::string& key, message_id id) {
    const auto [found, fresh] = keys_.try_emplace(key, turn{.holder = id});
    if (!fresh) {
      found->second.waiting.insert(id);
    }
    return fresh;
  }

  /// `id` gets the turn, and the message that had it waits.
  void take_over(const std::string& key, message_id id) {
    auto& [holder, waiting] = keys_.at(key);
    waiting.insert(std::exchange(holder, id));
  }

  /// Forgets `id`. If it had the turn, returns the oldest that waited, which has it now.
  std::optional<message_id> leave(const std::string& key, message_id id) {
    const auto found = keys_.find(key);
    if (found == keys_.end()) {
      return std::nullopt;
    }
    auto& [holder, waiting] = found->second;
    if (holder != id) {
      waiting.erase(id);
      return std::nullopt;
    }
    if (waiting.empty()) {
      keys_.erase(found);
      return std::nullopt;
    }
    holder = waiting.extract(waiting.begin()).value();
    return holder;
  }

 private:
  struct turn {
    message_id holder = 0;
    std::set<message_id> waiting{};
  };

  std::unordered_map<std::string, turn> keys_;
};

}  // namespace millrace::detail::memory
