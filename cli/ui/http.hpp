#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// Requests and responses, apart from the library that carries them.
namespace millrace::cli::ui {

enum class http_status {
  ok = 200,
  bad_request = 400,
  unauthorized = 401,
  forbidden = 403,
  not_found = 404,
  conflict = 409,
  unavailable = 503,
};

/// A request that will not be carried out. The text is for whoever sent it.
class http_error : public std::runtime_error {
 public:
  http_error(http_status status, const std::string& text) : runtime_error(text), status_(status) {}

  [[nodiscard]] http_status status() const noexcept { return status_; }

 private:
  http_status status_;
};

/// No request has a body. Its parameters are in its query, where they can be any bytes.
class request {
 public:
  [[nodiscard]] virtual std::string_view method() const = 0;
  [[nodiscard]] virtual std::string_view path() const = 0;
  [[nodiscard]] virtual std::optional<std::string> header(const char* name) const = 0;
  [[nodiscard]] virtual std::vector<std::string> parameters(const char* name) const = 0;

  [[nodiscard]] std::optional<std::string> parameter(const char* name) const {
    std::vector<std::string> all = parameters(name);
    if (all.size() > 1) {
      throw http_error(http_status::bad_request, std::string(name) + " is given more than once");
    }
    return all.empty() ? std::nullopt : std::optional(std::move(all.front()));
  }

 protected:
  ~request() = default;
};

struct response {
  http_status status = http_status::ok;
  const char* content_type = "application/json";
  std::string body{};
};

}  // namespace millrace::cli::ui
