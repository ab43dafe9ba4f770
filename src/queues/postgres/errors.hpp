#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include <millrace/queue.hpp>

namespace millrace::detail::postgres {

/// The SQLSTATE codes that get a treatment of their own.
namespace sqlstate {
inline constexpr std::string_view connection_failure = "08006";
inline constexpr std::string_view invalid_schema_name = "3F000";
inline constexpr std::string_view insufficient_privilege = "42501";
inline constexpr std::string_view undefined_function = "42883";
inline constexpr std::string_view lock_not_available = "55P03";
inline constexpr std::string_view admin_shutdown = "57P01";
inline constexpr std::string_view crash_shutdown = "57P02";
}  // namespace sqlstate

/// A statement failed, or the connection did.
class server_error : public queue_error {
 public:
  server_error(const std::string& text, std::string_view code) : queue_error(text) {
    code.copy(code_.data(), code_.size());
  }

  [[nodiscard]] static server_error lost(std::string_view why) {
    return {"lost the connection to PostgreSQL: " + std::string(why), sqlstate::connection_failure};
  }

  [[nodiscard]] std::string_view code() const noexcept { return {code_.data(), code_.size()}; }

  [[nodiscard]] bool means_no_schema() const noexcept {
    return code() == sqlstate::invalid_schema_name || code() == sqlstate::undefined_function;
  }

  /// Whether it is worth trying again on a new connection.
  [[nodiscard]] bool may_pass() const noexcept {
    // The connection, a standby that is read-only, a deadlock, a lack of resources, a lock, a
    // shutdown or a cancel, and the operating system.
    constexpr std::array<std::string_view, 7> passing{"08", "25006", "40", "53", "55", "57", "58"};
    return std::ranges::any_of(passing, [this](auto start) { return code().starts_with(start); });
  }

 private:
  std::array<char, 5> code_{};
};

}  // namespace millrace::detail::postgres
