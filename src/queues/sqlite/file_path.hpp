#pragma once

#include <filesystem>

namespace millrace::detail::sqlite {

/// Refuses a path that SQLite would overwrite, hang on or describe badly, and one at which no queue
/// is safe.
void check_path(const std::filesystem::path& file, bool create);

}  // namespace millrace::detail::sqlite
