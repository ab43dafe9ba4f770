#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace millrace::cli {

/// Says how many messages a subcommand changed: in the log, or as JSON on standard output.
struct change_report {
  const char* json_name;  ///< "purged".
  const char* noun;       ///< "dead letter".
  const char* outcome;    ///< "deleted".
  bool as_json;

  void give(std::uint64_t count) const;

  /// An id that is given twice counts once.
  void give(const std::vector<std::string>& ids) const;
};

}  // namespace millrace::cli
