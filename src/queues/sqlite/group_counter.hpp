#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "queues/sqlite/database.hpp"
#include "queues/statistics.hpp"

namespace millrace::detail::sqlite {

/// Counts messages by a name, exactly. Names for which it has no room go to a temporary file.
class group_counter {
 public:
  /// Ids must rise.
  void add(std::string_view name, std::int64_t id);

  /// Call it now and then, to keep the memory bounded. It may be slow.
  void make_room();

  [[nodiscard]] std::vector<message_group> largest(std::size_t most) &&;

 private:
  struct group {
    std::uint64_t messages = 0;
    std::int64_t first_id = 0;
  };

  struct name_hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  void move_to_file();

  std::unordered_map<std::string, group, name_hash, std::equal_to<>> groups_;
  std::unique_ptr<database> overflow_;
};

}  // namespace millrace::detail::sqlite
