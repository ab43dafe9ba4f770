#include "change_report.hpp"

#include <set>

#include "io/console.hpp"
#include "io/log.hpp"
#include "json.hpp"
#include "text.hpp"

namespace millrace::cli {

void change_report::give(std::uint64_t count) const {
  if (as_json) {
    print(json_object(json_name, count) + '\n');
  } else {
    log::info(counted(count, noun) + ' ' + outcome);
  }
}

void change_report::give(const std::vector<std::string>& ids) const {
  give(std::set(ids.begin(), ids.end()).size());
}

}  // namespace millrace::cli
