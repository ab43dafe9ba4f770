#include <chrono>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "commands.hpp"
#include "input/input_file.hpp"
#include "input/message_reader.hpp"
#include "io/log.hpp"
#include "io/signals.hpp"
#include "message_size.hpp"
#include "queues/push_in_doubt.hpp"
#include "text.hpp"

namespace millrace::cli {
namespace {

using clock = std::chrono::steady_clock;

// A batch is one commit. It goes when it is this large or this old, whichever comes first.
constexpr std::size_t batch_messages = 8192;
constexpr std::size_t batch_bytes = std::size_t{1} << 20U;
constexpr std::chrono::milliseconds batch_age{20};

/// Gathers messages into batches, and keeps count of what is safely in the queue.
///
/// Thread safety: one thread adds and flushes. Any may call report_and_die.
class batcher {
 public:
  batcher(queue& target, const queue_access& access, const input_options& options)
      : queue_(target), access_(access), options_(options) {}

  void add(message&& next, input_place place) {
    if (batch_.empty()) {
      due_ = clock::now() + batch_age;
    }
    bytes_ += size_of(batch_.emplace_back(std::move(next)));
    last_line_ = place.last_line;
    if (batch_.size() == batch_messages || bytes_ >= batch_bytes) {
      flush();
    }
  }

  /// Flushes, unless more input comes before the batch is due.
  void await(const input_file& input) {
    const clock::duration left = due_ - clock::now();
    if (!batch_.empty() && (left <= clock::duration::zero() || !input.wait(left))) {
      flush();
    }
  }

  void flush() {
    if (batch_.empty()) {
      return;
    }
    const std::scoped_lock lock(mutex_);
    in_doubt_ = access_.is_broker() ? batch_.size() : 0;
    try {
      const std::size_t added = queue_.push_controlled(batch_);
      pushed_ += added;
      duplicates_ += batch_.size() - added;
    } catch (const unsupported_control&) {
      in_doubt_ = 0;
      throw;
    } catch (const detail::push_in_doubt&) {
      in_doubt_ = batch_.size();
      throw;
    }
    in_doubt_ = 0;
    pushed_through_line_ = last_line_;
    batch_.clear();
    bytes_ = 0;
  }

  [[nodiscard]] std::string totals() const {
    std::string text = "pushed " + counted(pushed_, "message");
    if (duplicates_ > 0) {
      text += fmt::format("; left out {}, as an unfinished message has the same unique value",
                          counted(duplicates_, "duplicate"));
    }
    return text;
  }

  /// Where a push that ends now leaves the user.
  [[nodiscard]] std::string progress() const {
    std::string text = totals();
    if (pushed_ > 0) {
      text += fmt::format(", through {} {}", unit_of(options_.division), pushed_through_line_);
    }
    if (in_doubt_ > 0 && access_.is_broker()) {
      text += fmt::format("; the broker may also have some of the next {}", in_doubt_);
    } else if (in_doubt_ > 0) {
      text += fmt::format("; the server may also have all of the next {}", in_doubt_);
    }
    if (options_.has_records() && pushed_through_line_ > 0) {
      text += fmt::format("; resume with --from-line {}", pushed_through_line_ + 1);
    }
    return text;
  }

  /// Waits out a commit in progress and lets no other begin, so that the count is exact.
  [[noreturn]] void report_and_die(int signal) {
    const std::scoped_lock lock(mutex_);
    log::error("interrupted; " + progress());
    if (access_.is_file()) {
      try {
        queue_.push_all({});  // No destructor will run, and this saves a log that was deleted.
      } catch (const queue_error& error) {
        log::error(error.what());
      }
    }
    die_by(signal);
  }

 private:
  queue& queue_;
  const queue_access& access_;
  const input_options& options_;
  std::vector<message> batch_;
  std::size_t bytes_ = 0;
  std::uint64_t last_line_ = 0;
  clock::time_point due_;

  std::mutex mutex_;  // Held to commit, and to change the rest.
  std::uint64_t pushed_ = 0;
  std::uint64_t duplicates_ = 0;
  std::uint64_t pushed_through_line_ = 0;
  std::size_t in_doubt_ = 0;
};

[[noreturn]] void await_death() {
  for (;;) {
    ::pause();
  }
}

void transfer(const input_file& input, message_reader& reader, const signal_watcher& signals,
              batcher& batches) {
  try {
    if (!reader.read(input, signals, [&] { batches.await(input); })) {
      await_death();  // The response to the signal says how far the push got.
    }
  } catch (const queue_error&) {
    throw;
  } catch (const std::runtime_error&) {
    // The queue is sound, so everything before the bad input goes in, however it was batched.
    batches.flush();
    throw;
  }
  batches.flush();
}

}  // namespace

int push(const queue_access& access, const input_options& options) {
  access.require_controls_of(options.most_demanding_message());
  const input_file input(options.file);

  signal_watcher signals;
  const std::unique_ptr<queue> target = access.open();
  batcher batches(*target, access, options);
  const auto responding = signals.respond([&](int signal, int count) {
    if (count > 1) {
      die_by(signal);
    }
    batches.report_and_die(signal);
  });

  message_reader reader(options, access.options.max_message_size,
                        std::bind_front(&batcher::add, &batches));
  try {
    transfer(input, reader, signals, batches);
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("{}; {}", error.what(), batches.progress()));
  }
  log::info(batches.totals());
  return exit_success;
}

}  // namespace millrace::cli
