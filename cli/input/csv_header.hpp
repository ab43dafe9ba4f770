#pragma once

#include <cstddef>
#include <span>

#include "input/row_parser.hpp"

namespace millrace::cli {

/// Which of a file's first rows, of which there is at least one, names the columns.
///
/// A wrong answer would drop records or run a title, so it passes over a row only on evidence.
/// Where the evidence is mixed it throws std::runtime_error, naming --header-line.
[[nodiscard]] std::size_t find_header(std::span<const csv_row> sample);

}  // namespace millrace::cli
