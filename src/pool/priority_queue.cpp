#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include <millrace/work_queue.hpp>

namespace millrace {
namespace {

using ticket = work_queue::ticket;

// The tickets of one priority, oldest first. Those that are gone stay until they far outnumber
// the rest.
class level {
 public:
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

  void push(const ticket& arrived) {
    slots_.push_back({arrived.sequence, arrived.weight, false});
    ++size_;
  }

  ticket pop(int priority) noexcept {
    while (slots_[first_].is_gone) {
      ++first_;
    }
    const ticket oldest{slots_[first_].sequence, priority, slots_[first_].weight};
    remove(slots_[first_]);
    return oldest;
  }

  void erase(const ticket& gone) noexcept {
    const auto found = std::ranges::lower_bound(slots_, gone.sequence, {}, &slot::sequence);
    if (found != slots_.end() && found->sequence == gone.sequence && !found->is_gone) {
      remove(*found);
    }
  }

 private:
  struct slot {
    std::uint64_t sequence;
    std::size_t weight;
    bool is_gone;
  };

  void remove(slot& removed) noexcept {
    removed.is_gone = true;
    if (slots_.size() > 4 * --size_) {
      std::erase_if(slots_, [](const slot& each) { return each.is_gone; });
      first_ = 0;
    }
  }

  std::vector<slot> slots_;
  std::size_t first_ = 0;  // All before it are gone.
  std::size_t size_ = 0;
};

// With few priorities, as is usual, each operation takes constant time.
class priority_order final : public work_queue {
 public:
  void push(const ticket& arrived) override {
    if (const auto found = levels_.find(arrived.priority); found != levels_.end()) {
      found->second.push(arrived);
      return;
    }
    if (spare_.empty()) {
      spare_ = levels_.extract(levels_.try_emplace(arrived.priority).first);
    }
    spare_.key() = arrived.priority;
    spare_.mapped().push(arrived);
    levels_.insert(std::move(spare_));
  }

  ticket pop() noexcept override {
    const auto highest = levels_.begin();
    const ticket next = highest->second.pop(highest->first);
    remove_if_empty(highest);
    return next;
  }

  void erase(const ticket& gone) noexcept override {
    if (const auto own = levels_.find(gone.priority); own != levels_.end()) {
      own->second.erase(gone);
      remove_if_empty(own);
    }
  }

 private:
  using level_map = std::map<int, level, std::greater<>>;

  void remove_if_empty(level_map::iterator used) noexcept {
    if (used->second.empty()) {
      spare_ = levels_.extract(used);
    }
  }

  level_map levels_;            // None is empty.
  level_map::node_type spare_;  // So that a queue which keeps running dry does not allocate.
};

}  // namespace

std::unique_ptr<work_queue> make_priority_queue() {
  return std::make_unique<priority_order>();
}

}  // namespace millrace
