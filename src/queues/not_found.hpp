#pragma once

#include <millrace/queue.hpp>

namespace millrace::detail {

/// There is no such queue. Of the errors of open_queue, it is the only one that `create` may cure.
class queue_not_found : public queue_error {
 public:
  using queue_error::queue_error;
};

}  // namespace millrace::detail
