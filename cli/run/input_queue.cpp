#include "run/input_queue.hpp"

#include <utility>
#include <vector>

#include <millrace/memory_queue.hpp>

namespace millrace::cli {
namespace {

// The header that carries an id through the queue beneath. No user's can have this name.
constexpr const char* id_header = "";

std::vector<delivery> with_ids(std::vector<delivery> batch) {
  for (delivery& each : batch) {
    each.content.id = std::move(each.content.headers.extract(id_header).mapped());
  }
  return batch;
}

}  // namespace

class input_queue::loans final : public subscription {
 public:
  loans(input_queue& owner, std::size_t window, std::function<void()> wake)
      : owner_(owner), inner_(owner.messages_->subscribe(window, wake)) {
    const std::scoped_lock lock(owner_.mutex_);
    owner_.wake_ = std::move(wake);
  }

  ~loans() override {
    const std::scoped_lock lock(owner_.mutex_);
    owner_.wake_ = {};
  }

  std::vector<delivery> exchange(std::span<const settlement> settled, std::size_t room) override {
    return with_ids(inner_->exchange(settled, room));
  }

  std::vector<delivery> exchange_within(std::span<const settlement> settled, std::size_t room,
                                        std::size_t bytes) override {
    return with_ids(inner_->exchange_within(settled, room, bytes));
  }

  void set_window(std::size_t window) override { inner_->set_window(window); }
  bool isolate(std::uint64_t receipt) override { return inner_->isolate(receipt); }
  bool drained() override { return owner_.has_ended_ && inner_->drained(); }
  void close() override { inner_->close(); }
  [[nodiscard]] bool can_defer() const override { return inner_->can_defer(); }
  shortage why_short() override { return inner_->why_short(); }

 private:
  input_queue& owner_;
  const std::unique_ptr<subscription> inner_;
};

input_queue::input_queue(std::size_t longest_body)
    : messages_(open_memory_queue({.max_message_size = longest_body})) {}

void input_queue::add(std::span<message> batch) {
  for (message& each : batch) {
    each.headers.emplace(id_header, std::move(each.id));
  }
  messages_->push_controlled(batch);
}

void input_queue::push_all(std::span<const message> batch) {
  std::vector<message> copies(batch.begin(), batch.end());
  add(copies);
}

void input_queue::end_input() {
  has_ended_ = true;
  const std::scoped_lock lock(mutex_);
  if (wake_) {
    wake_();
  }
}

std::unique_ptr<subscription> input_queue::subscribe(std::size_t window,
                                                     std::function<void()> wake) {
  return std::make_unique<loans>(*this, window, std::move(wake));
}

}  // namespace millrace::cli
