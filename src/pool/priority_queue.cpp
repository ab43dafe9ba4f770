#include <algorithm>
#include <memory>
#include <vector>

#include <millrace/work_queue.hpp>

namespace millrace {
namespace {

// A binary heap. A ticket that is erased stays in it, and is noted in a second heap with the same
// order, until it comes to the top of both or such tickets are the majority.
class priority_order final : public work_queue {
 public:
  void push(const ticket& arrived) override {
    if (erased_.capacity() <= tickets_.size()) {
      erased_.reserve((2 * tickets_.size()) + 1);  // So that erase can't fail.
    }
    add(tickets_, arrived);
  }

  ticket pop() noexcept override {
    for (;;) {
      const ticket top = remove_top(tickets_);
      if (erased_.empty() || erased_.front().sequence != top.sequence) {
        return top;
      }
      remove_top(erased_);
    }
  }

  void erase(const ticket& gone) noexcept override {
    add(erased_, gone);
    if (2 * erased_.size() > tickets_.size()) {
      std::ranges::sort(erased_, starts_after);
      std::erase_if(tickets_, [this](const ticket& each) {
        return std::ranges::binary_search(erased_, each, starts_after);
      });
      std::ranges::make_heap(tickets_, starts_after);
      erased_.clear();
    }
  }

 private:
  using heap = std::vector<ticket>;

  static constexpr auto starts_after = [](const ticket& a, const ticket& b) {
    return a.priority != b.priority ? a.priority < b.priority : a.sequence > b.sequence;
  };

  static void add(heap& to, const ticket& added) {
    to.push_back(added);
    std::ranges::push_heap(to, starts_after);
  }

  static ticket remove_top(heap& from) noexcept {
    std::ranges::pop_heap(from, starts_after);
    const ticket top = from.back();
    from.pop_back();
    return top;
  }

  heap tickets_;
  heap erased_;  // A subset of tickets_.
};

}  // namespace

std::unique_ptr<work_queue> make_priority_queue() {
  return std::make_unique<priority_order>();
}

}  // namespace millrace
