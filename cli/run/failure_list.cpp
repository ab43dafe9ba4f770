#include "run/failure_list.hpp"

#include <iterator>
#include <utility>

#include <fmt/core.h>

#include "io/log.hpp"
#include "text.hpp"

namespace millrace::cli {

void failure_list::add(job_number number, std::string line) {
  ++count_;
  lines_.emplace(number, std::move(line));
  if (lines_.size() > most_listed) {
    lines_.erase(std::prev(lines_.end()));
  }
}

void failure_list::log() const {
  if (empty()) {
    return;
  }
  log::error(counted(count_, "job") + " failed:");
  for (const auto& [number, line] : lines_) {
    log::error("  " + line);
  }
  if (count_ > lines_.size()) {
    log::error(fmt::format("  and {} more; --job-log keeps them all", count_ - lines_.size()));
  }
}

}  // namespace millrace::cli
