#include <functional>
#include <string>

#include <millrace/task_key.hpp>

namespace millrace::detail {

std::size_t key_access::hash(const task_key& key) noexcept {
  if (key.kind_ >= task_key::kind::short_text) {
    return std::hash<std::string_view>()(key.value());
  }
  std::uint64_t number = 0;
  std::memcpy(&number, key.bytes_.data(), sizeof number);
  return std::hash<std::uint64_t>()(number);
}

std::shared_ptr<const void> key_access::copy_long_text(task_key& key) {
  auto copy = std::make_shared<const std::string>(key.value());
  key.refer_to(*copy);
  return copy;
}

}  // namespace millrace::detail
