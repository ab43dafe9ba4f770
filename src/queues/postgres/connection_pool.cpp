#include "queues/postgres/connection_pool.hpp"

namespace millrace::detail::postgres {

void connection_pool::close_idle() {
  const std::scoped_lock lock(mutex_);
  idle_.clear();
}

std::unique_ptr<connection> connection_pool::take() {
  std::unique_ptr<connection> link;
  {
    std::unique_lock lock(mutex_);
    idle_.reserve(most);  // So that put can't fail.
    freed_.wait(lock, [this] { return in_use_ < most; });
    ++in_use_;
    if (!idle_.empty()) {
      link = std::move(idle_.back());
      idle_.pop_back();
    }
  }
  try {
    return link && link->is_ready() ? std::move(link) : std::make_unique<connection>(server_);
  } catch (...) {
    put(nullptr);
    throw;
  }
}

// One that is left in a transaction is closed at once, since it may hold locks.
void connection_pool::put(std::unique_ptr<connection> link) noexcept {
  const bool is_reusable = link && link->is_ready();
  const std::scoped_lock lock(mutex_);
  if (is_reusable) {
    idle_.push_back(std::move(link));
  }
  --in_use_;
  freed_.notify_one();
}

}  // namespace millrace::detail::postgres
