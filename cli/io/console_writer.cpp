#include "io/console_writer.hpp"

#include <chrono>
#include <utility>

#include "io/log.hpp"

namespace millrace::cli {
namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

constexpr auto time_for_a_reader = 200ms;
// A stream that has room is waiting for a busy processor or disk, which deserves longer.
constexpr auto time_for_the_machine = 2s;

}  // namespace

console_writer::console_writer() {
  log::divert([this](std::string line) { errors_.log(std::move(line)); });
}

console_writer::~console_writer() {
  log::divert({});
}

void console_writer::submit(std::span<const std::shared_ptr<output_chunk>> chunks) {
  const std::scoped_lock lock(submitting_);
  for (const auto& chunk : chunks) {
    queue_for(chunk->to).submit(chunk);
  }
}

void console_writer::set_live_line(std::string text) {
  errors_.set_live_line(std::move(text));
}

bool console_writer::flush(const std::stop_token& stop) {
  if (separate_output_.wait_until_idle(clock::time_point::max(), stop) &&
      errors_.wait_until_idle(clock::time_point::max(), stop)) {
    return true;
  }
  const auto stopped = clock::now();
  const auto finishes = [&](stream which) {
    write_queue& queue = queue_for(which);
    for (auto deadline = stopped + time_for_a_reader; !queue.wait_until_idle(deadline);
         deadline += 10ms) {
      if (is_blocked(which) || deadline >= stopped + time_for_the_machine) {
        return false;
      }
    }
    return true;
  };
  const bool output_finished = finishes(stream::out);
  return finishes(stream::err) && output_finished;
}

write_queue& console_writer::queue_for(stream which) {
  return which == stream::err || streams_are_joined() ? errors_ : separate_output_;
}

}  // namespace millrace::cli
