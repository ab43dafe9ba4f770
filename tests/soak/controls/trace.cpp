#include "soak/controls/trace.hpp"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <map>
#include <set>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

namespace millrace::test::soak {
namespace {

// A kill can cut a write short only at the end of a page.
static_assert(4096 % sizeof(record) == 0);

std::vector<record> cut_off_at_kills(const std::vector<record>& records) {
  std::vector<record> kept;
  std::set<std::int64_t> killed;
  std::map<std::int64_t, std::set<std::int64_t>> running_in;
  for (const record& each : records) {
    const bool is_of_job = each.what <= event::gave_up;
    if (is_of_job && killed.contains(each.worker)) {
      continue;
    }
    kept.push_back(each);
    if (each.what == event::began) {
      running_in[each.worker].insert(each.number);
    } else if (is_of_job) {
      running_in[each.worker].erase(each.number);
    } else if (each.what == event::killed) {
      killed.insert(each.worker);
      for (const std::int64_t number : running_in[each.worker]) {
        kept.push_back(
            {.what = event::cut_off, .time = each.time, .number = number, .worker = each.worker});
      }
    }
  }
  return kept;
}

}  // namespace

trace::trace(std::string path)
    : path_(std::move(path)),
      file_(::open(path_.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600),
            "cannot open " + path_) {}

void trace::add(const record& entry) const {
  if (::write(file_.get(), &entry, sizeof entry) != sizeof entry) {
    throw std::system_error(errno, std::generic_category(), "cannot write to " + path_);
  }
}

std::vector<record> trace::read() const {
  std::vector<record> records;
  std::ifstream file(path_, std::ios::binary);
  for (record next; file.read(reinterpret_cast<char*>(&next), sizeof next);) {
    records.push_back(next);
  }
  std::ranges::sort(records, {},
                    [](const record& each) { return std::pair(each.time, each.number); });
  return cut_off_at_kills(records);
}

}  // namespace millrace::test::soak
