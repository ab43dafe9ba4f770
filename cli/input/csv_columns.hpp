#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "input/row_parser.hpp"

namespace millrace::cli {

/// A table's header, which makes a record of each row below it. Both members throw
/// std::runtime_error, naming the line, for a row that will not do.
class csv_columns {
 public:
  explicit csv_columns(const csv_row& header);

  /// A JSON object whose values are all strings.
  [[nodiscard]] std::string json_for(const csv_row& row) const;

 private:
  struct column {
    std::string key;  // As JSON.
    bool is_named;    // If not, it is left out where it is blank.
  };

  std::vector<column> columns_;
  std::size_t extent_;
  std::uint64_t line_;
};

}  // namespace millrace::cli
