#pragma once

#include <string>
#include <vector>

#include "input/row_parser.hpp"

namespace millrace::cli {

/// A table's header, which makes a record of each row below it. It throws
/// std::runtime_error, naming the line, for a row that will not do.
class csv_columns {
 public:
  explicit csv_columns(const csv_row& header);

  /// Whether the row is the header again, as where files were joined.
  [[nodiscard]] bool is_repeated_by(const csv_row& row) const;

  /// A JSON object whose values are all strings.
  [[nodiscard]] std::string json_for(const csv_row& row) const;

 private:
  struct column {
    std::string key;  // As JSON.
    bool is_named;    // If not, it is left out where it is blank.
  };

  std::vector<column> columns_;
  csv_row header_;
};

}  // namespace millrace::cli
