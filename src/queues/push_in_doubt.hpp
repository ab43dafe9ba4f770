#pragma once

#include <millrace/queue.hpp>

namespace millrace::detail {

/// The connection to PostgreSQL broke during a push, so the whole batch may have been stored. After
/// any other error there, none of it has.
class push_in_doubt : public queue_error {
 public:
  using queue_error::queue_error;
};

}  // namespace millrace::detail
