#pragma once

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <random>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include <millrace/memory_queue.hpp>
#include <millrace/queue_admin.hpp>

#include "queues/contract/contract.hpp"

namespace millrace::test {

enum class numbering {
  from_one,
  with_gaps,  ///< So ids are compared by the order in which they turn up.
};

/// Does to a queue what its seed says, and tells all that it sees. No delay ends by itself, so two
/// queues with the same meaning tell the same.
class random_user {
 public:
  random_user(std::unique_ptr<queue> target, unsigned seed, numbering ids)
      : jobs_(std::move(target)), random_(seed), numbering_(ids) {
    for (worker& each : workers_) {
      each.loans = jobs_->subscribe(window, [] {});
    }
  }

  /// Does one thing, and says what it was and what came of it.
  std::string step() {
    told_.str("");
    try {
      const std::size_t choice = below(20);
      if (choice < 5) {
        push();
      } else if (choice < 14) {
        exchange(workers_[below(2)]);
      } else {
        steer();
      }
    } catch (const queue_error& error) {
      told_ << " refused: " << with_names(error.what());
    }
    return told_.str();
  }

  /// The counts, and a line for each message.
  std::string contents() {
    std::ostringstream text;
    text << jobs_->counts() << (workers_[0].loans->drained() ? ", drained\n" : "\n");
    ids_.clear();
    jobs_->admin().list({}, [&](const message_info& each) {
      ids_.push_back(each.content.id);
      text << describe(each.content) << " state " << static_cast<int>(each.state)
           << (each.waits_for_key ? " waits" : "") << (each.cancelled ? " cancelled" : "")
           << (each.worker ? " held" : "") << (each.due ? " due" : "") << " error "
           << each.last_error << '\n';
    });
    return text.str();
  }

 private:
  static constexpr std::size_t window = 4;
  static constexpr std::chrono::hours later{1};

  struct worker {
    std::unique_ptr<subscription> loans;
    std::vector<delivery> held;
  };

  std::string name(const std::string& id) {
    if (numbering_ == numbering::from_one || id == "0") {
      return id;
    }
    return names_.try_emplace(id, std::to_string(names_.size() + 1)).first->second;
  }

  std::string with_names(const std::string& error) {
    std::istringstream words(error);
    std::string text;
    for (std::string word; words >> word;) {
      text += (names_.contains(word) ? name(word) : word) + ' ';
    }
    return text;
  }

  std::string describe(const message& content) {
    return name(content.id) + " (" + content.body + ") attempt " + std::to_string(content.attempt) +
           " key " + content.key + " priority " + std::to_string(content.priority) + " unique " +
           content.unique;
  }

  std::size_t below(std::size_t limit) { return random_() % limit; }

  std::string one_of(const std::vector<std::string>& values) {
    return values[below(values.size())];
  }

  void push() {
    std::vector<message> batch(1 + below(3));
    for (message& each : batch) {
      each = {.body = "job " + std::to_string(++pushed_),
              .key = one_of(keys_),
              .priority = below(2) == 0 ? 0 : static_cast<int>(below(3)) - 1,
              .delay = below(5) == 0 ? interval(later) : interval(),
              .unique = one_of({"", "", "", "u", "v"})};
    }
    told_ << "push of " << batch.size() << " added " << jobs_->push_controlled(batch);
  }

  void exchange(worker& self) {
    std::vector<settlement> settled;
    while (!self.held.empty() && below(3) != 0) {
      std::swap(self.held[below(self.held.size())], self.held.back());
      const auto outcome = below(3) == 0 ? verdict::acknowledge : static_cast<verdict>(below(4));
      const bool waits = outcome == verdict::retry || below(2) == 0;
      settled.push_back({self.held.back().receipt, outcome, waits ? interval(later) : interval(),
                         "reason " + std::to_string(below(100)),
                         waits && outcome == verdict::give_back});
      told_ << "settle " << name(self.held.back().content.id) << " as " << static_cast<int>(outcome)
            << (waits ? " with a delay\n" : "\n");
      self.held.pop_back();
    }
    const std::size_t room = below(window + 1);
    told_ << "take up to " << room;
    for (const delivery& each : self.loans->exchange(settled, room)) {
      told_ << "\n got " << describe(each.content) << " deferrals " << each.deferrals;
      self.held.push_back(each);
    }
  }

  std::vector<std::string> some_ids(const char* action) {
    std::vector<std::string> ids(below(4) == 0 ? 2 : 1);
    told_ << action;
    for (std::string& id : ids) {
      id = ids_.empty() ? "0" : one_of(ids_);
      told_ << ' ' << name(id);
    }
    return ids;
  }

  void steer() {
    queue_admin& admin = jobs_->admin();
    const std::size_t choice = below(24);
    if (choice < 5) {
      admin.cancel(some_ids("cancel"));
    } else if (choice < 15) {
      admin.promote(some_ids("promote"));
    } else if (choice < 19) {
      admin.retry_dead(some_ids("retry"));
    } else if (choice < 21) {
      admin.purge_dead(some_ids("purge"));
    } else if (choice == 21) {
      told_ << "retried all " << jobs_->retry_dead();
    } else if (choice == 22) {
      told_ << "purged all " << jobs_->purge_dead();
    } else {
      const std::size_t most = below(2) == 0 ? unbounded : 1 + below(5);
      told_ << "limit " << most;
      admin.limit({.concurrency = most});
    }
  }

  std::unique_ptr<queue> jobs_;
  std::mt19937 random_;
  const numbering numbering_;
  std::map<std::string, std::string> names_;
  // Some runs have one key only, so that its line grows long.
  const std::vector<std::string> keys_ = below(3) == 0
                                             ? std::vector<std::string>{"a"}
                                             : std::vector<std::string>{"", "", "a", "a", "b"};
  worker workers_[2];
  std::vector<std::string> ids_;  // As of the last call of contents.
  std::size_t pushed_ = 0;
  std::ostringstream told_;
};

/// Expects an empty queue to answer 200 random operations as a queue in memory does.
inline void expect_the_meaning_of_memory(std::unique_ptr<queue> other, numbering ids) {
  const unsigned seed = std::random_device{}();
  SCOPED_TRACE("seed " + std::to_string(seed));
  random_user in_memory(open_memory_queue(), seed, ids);
  random_user in_other(std::move(other), seed, ids);
  std::string before;
  for (int step = 0; step < 200; ++step) {
    const std::string done = in_memory.step();
    ASSERT_EQ(done, in_other.step()) << "at step " << step << ", from\n" << before;
    std::string after = in_memory.contents();
    ASSERT_EQ(after, in_other.contents()) << "after " << done << "\nfrom\n" << before;
    before = std::move(after);
  }
}

}  // namespace millrace::test
