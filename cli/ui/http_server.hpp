#pragma once

#include <functional>
#include <memory>

#include "ui/http.hpp"
#include "ui/listen_address.hpp"

struct mg_context;

namespace millrace::cli::ui {

/// Serves HTTP from threads of its own. Its destructor waits for the requests in progress.
class http_server {
 public:
  /// It is called from several threads at once.
  using handler = std::function<response(const request&)>;

  /// Throws std::runtime_error if it can't listen.
  http_server(const listen_address& address, handler handle);

  http_server(const http_server&) = delete;
  http_server& operator=(const http_server&) = delete;

  [[nodiscard]] int port() const;

 private:
  handler handle_;
  std::unique_ptr<mg_context, void (*)(mg_context*)> context_;
};

}  // namespace millrace::cli::ui
