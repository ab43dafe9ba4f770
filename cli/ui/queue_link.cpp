#include "ui/queue_link.hpp"

#include "queues/admin_rules.hpp"

namespace millrace::cli::ui {

detail::queue_statistics& statistics_of(queue& source) {
  return dynamic_cast<detail::queue_statistics&>(source.admin());
}

// It opens without the lock, or requests would wait for a silent server one after another.
std::shared_ptr<queue> queue_link::current() {
  if (const std::scoped_lock lock(mutex_); open_) {
    return open_;
  }
  std::shared_ptr<queue> opened = open_queue(location_.address, location_.options);
  if (location_.is_file) {
    return opened;
  }
  const std::scoped_lock lock(mutex_);
  return open_ ? open_ : open_ = opened;
}

void queue_link::after_error(const std::shared_ptr<queue>& source, const queue_error& error) {
  const bool is_refusal = dynamic_cast<const detail::action_refused*>(&error) != nullptr ||
                          dynamic_cast<const unsupported_control*>(&error) != nullptr;
  if (const std::scoped_lock lock(mutex_); !is_refusal && open_ == source) {
    open_.reset();
  }
}

}  // namespace millrace::cli::ui
