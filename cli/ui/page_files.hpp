#pragma once

#include <optional>
#include <string_view>

#include "ui/http.hpp"

namespace millrace::cli::ui {

/// The file of cli/ui/page that has this path. They are built into the program.
[[nodiscard]] std::optional<response> page_file(std::string_view path);

}  // namespace millrace::cli::ui
