#include "queues/sqlite/group_counter.hpp"

#include <filesystem>
#include <utility>

#include "queues/sqlite/largest_groups.hpp"

namespace millrace::detail::sqlite {

void group_counter::add(std::string_view name, std::int64_t id) {
  if (const auto known = groups_.find(name); known != groups_.end()) {
    ++known->second.messages;
  } else {
    groups_.emplace(name, group{.messages = 1, .first_id = id});
  }
}

void group_counter::make_room() {
  constexpr std::size_t most_in_memory = 32768;
  if (groups_.size() >= most_in_memory) {
    move_to_file();
  }
}

void group_counter::move_to_file() {
  if (!overflow_) {
    overflow_ = std::make_unique<database>(std::filesystem::path(),
                                           file_label("for counting", "temporary file"));
    overflow_->run_script("PRAGMA journal_mode = OFF; CREATE TABLE parts (name, messages, first)");
  }
  transaction batch(*overflow_);
  for (const auto& [name, each] : groups_) {
    overflow_->run("INSERT INTO parts VALUES (?, ?, ?)", blob{name}, as_integer(each.messages),
                   each.first_id);
  }
  batch.commit();
  groups_.clear();
}

std::vector<message_group> group_counter::largest(std::size_t most) && {
  largest_groups found(most);
  if (overflow_) {
    move_to_file();
    for (rows each =
             overflow_->query("SELECT name, sum(messages), min(first) FROM parts GROUP BY name");
         each.next();) {
      found.offer(each.bytes(0), static_cast<std::uint64_t>(each.integer(1)), each.integer(2));
    }
  }
  for (const auto& [name, each] : groups_) {
    found.offer(name, each.messages, each.first_id);
  }
  return std::move(found).take();
}

}  // namespace millrace::detail::sqlite
