#pragma once

#include <string>

#include "ui/http.hpp"

namespace millrace::cli::ui {

/// Who may read and who may act. Each check throws http_error.
///
/// Another site in the operator's browser can send requests here in two ways. It can name this
/// server, and the browser then says where the request is from. Or it can point a name of its own
/// at this server, and the request then has that name as its Host, and no token.
struct access_policy {
  std::string token{};  ///< Empty for none.
  bool read_only = false;

  /// For every request. The page's own files are no secret, and any site may link to them.
  void require_known_host(const request& asked) const;

  void require_reader(const request& asked) const;

  /// Besides require_reader.
  void require_actor(const request& asked) const;
};

}  // namespace millrace::cli::ui
