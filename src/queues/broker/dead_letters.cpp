#include "queues/broker/dead_letters.hpp"

#include <map>
#include <set>
#include <string>
#include <utility>

#include "queues/broker/copy_writer.hpp"

namespace millrace::detail {
namespace {

/// Puts the letters that are stored in parts together again.
class part_collector {
 public:
  /// Returns the whole body once every part of it has been added.
  std::optional<std::string> add(const body_part& part, std::string piece) {
    std::map<std::size_t, std::string>& pieces = letters_[part.group_id];
    pieces.emplace(part.index, std::move(piece));
    if (pieces.size() < part.count) {
      return std::nullopt;
    }
    std::string body;
    for (const auto& [index, each] : pieces) {
      body += each;
    }
    letters_.erase(part.group_id);
    return body;
  }

 private:
  // A letter stays incomplete if its worker died while storing it. The original was kept then.
  std::map<std::string, std::map<std::size_t, std::string>> letters_;
};

message_copy unchanged(const message_ptr& letter) {
  return {.original = letter, .metadata = letter->metadata, .to = queue_role::dead};
}

/// The stub of an incomplete message has nothing in it to run.
bool can_run_as_it_is(const received_message& letter) {
  return letter.why_incomplete.empty() && !letter.metadata.part;
}

}  // namespace

void list_dead_letters(const dead_letter_cursor& run,
                       const std::function<void(const dead_letter&)>& visit) {
  part_collector parts;
  const auto show = [&](const message_ptr& letter) {
    const retry_metadata& metadata = letter->metadata;
    if (auto body = metadata.part ? parts.add(*metadata.part, letter->body()) : letter->body()) {
      visit({.content = {.body = std::move(*body),
                         .headers = letter->headers,
                         .id = metadata.id,
                         .attempt = metadata.attempt,
                         .key = letter->key,
                         .priority = letter->priority},
             .reason = metadata.reason});
    }
  };
  run({.replace = unchanged, .replaced = show});
}

std::uint64_t retry_dead_letters(const dead_letter_cursor& run, const broker_client& client) {
  std::uint64_t requeued = 0;
  part_collector parts;
  std::set<std::string> superseded;
  copy_writer writer(client);

  const auto requeue = [](const message_ptr& letter) {
    return can_run_as_it_is(*letter)
               ? message_copy{.original = letter, .metadata = letter->metadata.requeued()}
               : unchanged(letter);
  };
  const auto count_or_reassemble = [&](const message_ptr& letter) {
    const std::optional<body_part>& part = letter->metadata.part;
    if (!part) {
      requeued += can_run_as_it_is(*letter) ? 1U : 0U;
    } else if (auto body = parts.add(*part, letter->body())) {
      const message_copy whole{
          .original = letter, .metadata = letter->metadata.requeued(), .body = std::move(body)};
      if (writer.store_whole(whole)) {
        superseded.insert(part->group_id);
        ++requeued;
      }
    }
  };
  const auto unless_superseded = [&](const message_ptr& letter) {
    const std::optional<body_part>& part = letter->metadata.part;
    return part && superseded.contains(part->group_id) ? std::nullopt
                                                       : std::optional(unchanged(letter));
  };
  const auto remove_superseded = [&] {
    if (!superseded.empty()) {
      run({.replace = unless_superseded});
    }
  };

  try {
    run({.replace = requeue, .replaced = count_or_reassemble});
  } catch (const queue_error&) {
    remove_superseded();
    throw;
  }
  remove_superseded();
  return requeued;
}

}  // namespace millrace::detail
