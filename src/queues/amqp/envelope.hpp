#pragma once

#include <string>
#include <string_view>

#include "queues/amqp/library.hpp"

namespace millrace::detail::amqp {

/// A message as it is on the wire. Keeping the properties encoded keeps every type and nested
/// table in them, for the copy that a retry or a dead letter needs.
struct envelope {
  std::string properties{};
  std::string body{};
};

/// A view of encoded properties, which must outlive it.
///
/// Thread safety: one thread at a time.
class decoded_properties {
 public:
  /// Throws queue_error if they are malformed.
  explicit decoded_properties(std::string_view encoded);
  decoded_properties(const decoded_properties&) = delete;
  decoded_properties& operator=(const decoded_properties&) = delete;
  ~decoded_properties() { empty_amqp_pool(&pool_); }

  [[nodiscard]] const amqp_basic_properties_t& get() const { return *properties_; }

 private:
  amqp_pool_t pool_{};
  const amqp_basic_properties_t* properties_ = nullptr;
};

[[nodiscard]] std::string encoded(amqp_basic_properties_t properties);

// Properties must fit one frame, and a sender may have left no room in it for our metadata. The
// headers of such a copy travel at the front of its body.

[[nodiscard]] envelope packed(std::string_view properties, std::string_view body);

/// Leaves alone what `packed` did not make.
void unpack(envelope& arrived);

}  // namespace millrace::detail::amqp
