#pragma once

#include <string>

namespace millrace::cli {

/// What `ui` was asked to do.
struct ui_request {
  std::string listen = "127.0.0.1:8080";
  std::string token_file{};
  bool read_only = false;
};

}  // namespace millrace::cli
