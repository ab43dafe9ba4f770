#include "ui/page_files.hpp"

namespace millrace::cli::ui {
namespace {

struct embedded_file {
  std::string_view name;
  std::string_view text;
};

constexpr embedded_file files[] = {
#include "page_files.inc"
};

const char* content_type_of(std::string_view name) {
  return name.ends_with(".js")    ? "text/javascript; charset=utf-8"
         : name.ends_with(".css") ? "text/css; charset=utf-8"
         : name.ends_with(".svg") ? "image/svg+xml"
                                  : "text/html; charset=utf-8";
}

}  // namespace

std::optional<response> page_file(std::string_view path) {
  for (const auto& [name, text] : files) {
    if (path == (name == "index.html" ? "/" : "/" + std::string(name))) {
      return response{.content_type = content_type_of(name), .body = std::string(text)};
    }
  }
  return std::nullopt;
}

}  // namespace millrace::cli::ui
