#include "io/write_queue.hpp"

#include <utility>

#include <fmt/core.h>

#include "io/log.hpp"

namespace millrace::cli {
namespace {

constexpr std::size_t most_log_bytes = std::size_t{1} << 20U;

std::size_t bytes_taken_by(const std::string& line) {
  return sizeof(std::string) + line.capacity();
}

void write_contents(const output_chunk& chunk) {
  stream_lock lock(chunk.to);
  chunk.spill.read([&](std::string_view piece) { lock.write(piece); });
  lock.write(chunk.bytes);
}

void write_chunk(output_chunk& chunk) {
  try {
    write_contents(chunk);
  } catch (const std::system_error&) {
    chunk.error = std::current_exception();
  }
  chunk.finished = true;
  chunk.on_finish->set();
}

}  // namespace

write_queue::write_queue() : thread_([this](const std::stop_token& stop) { run(stop); }) {}

void write_queue::submit(std::weak_ptr<output_chunk> chunk) {
  const std::scoped_lock lock(mutex_);
  chunks_.push_back(std::move(chunk));
  changed_.notify_all();
}

void write_queue::log(std::string line) {
  const std::scoped_lock lock(mutex_);
  own_.log_bytes += bytes_taken_by(own_.log.emplace_back(std::move(line)));
  // The oldest go, because the last lines of a run are its totals and its error.
  while (own_.log_bytes > most_log_bytes) {
    own_.log_bytes -= bytes_taken_by(own_.log.front());
    own_.log.pop_front();
    ++own_.dropped_lines;
  }
  changed_.notify_all();
}

void write_queue::set_live_line(std::string text) {
  const std::scoped_lock lock(mutex_);
  own_.live_line = std::move(text);
  changed_.notify_all();
}

bool write_queue::wait_until_idle(std::chrono::steady_clock::time_point deadline,
                                  const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  return changed_.wait_until(lock, stop, deadline, [this] { return !writing_ && !has_work(); });
}

bool write_queue::has_work() const {
  return !chunks_.empty() || own_.live_line || !own_.log.empty() || own_.dropped_lines > 0;
}

// Each round takes all of the log and one chunk, so that neither starves the other.
void write_queue::run(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [this] { return has_work(); })) {
    const own_output own = std::exchange(own_, {});
    std::weak_ptr<output_chunk> next;
    if (!chunks_.empty()) {
      next = std::move(chunks_.front());
      chunks_.pop_front();
    }
    writing_ = true;
    lock.unlock();

    write_own(own);
    if (const std::shared_ptr<output_chunk> chunk = next.lock()) {
      write_chunk(*chunk);
    }

    lock.lock();
    writing_ = false;
    changed_.notify_all();
  }
}

void write_queue::write_own(const own_output& own) {
  if (own.live_line) {
    cli::set_live_line(*own.live_line);
  }
  if (own.dropped_lines > 0) {
    print_log_line(log::as_warning(fmt::format(
        "dropped {} of the log's lines here, because standard error was not read fast enough",
        own.dropped_lines)));
  }
  for (const std::string& line : own.log) {
    print_log_line(line);
  }
}

}  // namespace millrace::cli
