#include <chrono>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <utility>

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <fmt/core.h>

#include "commands.hpp"
#include "io/log.hpp"
#include "io/signals.hpp"
#include "io/system_calls.hpp"
#include "text.hpp"

namespace millrace::cli {
namespace {

using clock = std::chrono::steady_clock;

// A batch is one commit. It goes when it is this large or this old, whichever comes first.
constexpr std::size_t batch_messages = 8192;
constexpr std::size_t batch_bytes = std::size_t{1} << 20U;
constexpr std::chrono::milliseconds batch_age{20};

std::size_t bytes_of(const message& model) {
  std::size_t bytes = model.key.size() + model.unique.size();
  for (const auto& [name, value] : model.headers) {
    bytes += sizeof(header_map::value_type) + name.size() + value.size();
  }
  return bytes;
}

/// Gathers bodies into batches, and keeps count of what is safely in the queue.
///
/// Thread safety: one thread adds and flushes. Any may call report_and_die.
class batcher {
 public:
  batcher(queue& target, const queue_access& access, const push_request& request)
      : queue_(target),
        is_broker_(access.is_broker()),
        request_(request),
        model_bytes_(bytes_of(request.model)) {}

  void add(std::string_view body, std::uint64_t line) {
    if (batch_.empty()) {
      due_ = clock::now() + batch_age;
    }
    batch_.emplace_back(request_.model).body = body;
    bytes_ += body.size() + model_bytes_;
    last_line_ = line;
    if (batch_.size() == batch_messages || bytes_ >= batch_bytes) {
      flush();
    }
  }

  /// Flushes, unless more input comes before the batch is due.
  void await(int input) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(due_ - clock::now()).count();
    pollfd more{.fd = input, .events = POLLIN, .revents = 0};
    if (!batch_.empty() && (left <= 0 || ::poll(&more, 1, static_cast<int>(left)) == 0)) {
      flush();
    }
  }

  void flush() {
    if (batch_.empty()) {
      return;
    }
    const std::scoped_lock lock(mutex_);
    in_doubt_ = is_broker_ ? batch_.size() : 0;
    try {
      const std::size_t added = queue_.push_controlled(batch_);
      pushed_ += added;
      duplicates_ += batch_.size() - added;
    } catch (const unsupported_control&) {
      in_doubt_ = 0;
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
      text += fmt::format(", through {} {}", unit_of(request_.division), pushed_through_line_);
    }
    if (in_doubt_ > 0) {
      text += fmt::format("; the broker may also have some of the next {}", in_doubt_);
    }
    return text;
  }

  /// Waits out a commit in progress and lets no other begin, so that the count is exact.
  [[noreturn]] void report_and_die(int signal) {
    const std::scoped_lock lock(mutex_);
    log::error("interrupted; " + progress());
    if (!is_broker_) {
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
  bool is_broker_;
  const push_request& request_;
  std::size_t model_bytes_;  // Each message has its own copy.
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

descriptor open_input(const std::string& file, const std::string& failure) {
  descriptor input(file == "-" ? ::dup(STDIN_FILENO) : ::open(file.c_str(), O_RDONLY), failure);
  if (struct stat kind{}; ::fstat(input.get(), &kind) == 0 && S_ISDIR(kind.st_mode)) {
    throw_errno(failure, EISDIR);
  }
  return input;
}

constexpr std::size_t read_size = std::size_t{64} << 10U;

void transfer(int input, const std::string& failure, framing division, std::size_t limit,
              batcher& batches) {
  line_reader reader(division, limit,
                     [&](std::string_view body, std::uint64_t line) { batches.add(body, line); });
  std::vector<char> buffer(read_size);
  try {
    for (std::string_view piece; !(piece = read_some(input, buffer, failure)).empty();) {
      reader.feed(piece);
      batches.await(input);
    }
    reader.finish();
  } catch (const queue_error&) {
    throw;
  } catch (const std::runtime_error&) {
    // The queue is sound, so everything before the bad input goes in, however it was batched.
    batches.flush();
    throw;
  }
  batches.flush();
}

// Messages with one unique value would all be duplicates of the first. So nothing is pushed until
// the input has ended without a second.
void transfer_one(int input, const std::string& failure, framing division, std::size_t limit,
                  batcher& batches) {
  std::optional<std::pair<std::string, std::uint64_t>> only;
  line_reader reader(division, limit, [&](std::string_view body, std::uint64_t line) {
    if (only) {
      throw std::runtime_error(fmt::format(
          "--unique: it names one message, and {} {} is a second, which would be dropped as a "
          "duplicate; push each with a value of its own, or all as one message with --whole",
          unit_of(division), line));
    }
    only.emplace(body, line);
  });
  std::vector<char> buffer(read_size);
  for (std::string_view piece; !(piece = read_some(input, buffer, failure)).empty();) {
    reader.feed(piece);
  }
  reader.finish();
  if (only) {
    batches.add(only->first, only->second);
    batches.flush();
  }
}

}  // namespace

int push(const queue_access& access, const push_request& request) {
  access.require_controls_of(request.model);
  const std::string failure =
      "can't read " + (request.file == "-" ? "standard input" : request.file);
  const descriptor input = open_input(request.file, failure);

  signal_watcher signals;
  const std::unique_ptr<queue> target = access.open();
  batcher batches(*target, access, request);
  const auto responding = signals.respond([&](int signal, int count) {
    if (count > 1) {
      die_by(signal);
    }
    batches.report_and_die(signal);
  });

  if (::isatty(input.get()) == 1) {
    log::info("reading messages from the terminal; end with Ctrl-D");
  }
  const auto move_input = request.model.unique.empty() ? transfer : transfer_one;
  try {
    move_input(input.get(), failure, request.division, access.options.max_message_size, batches);
  } catch (const std::exception& error) {
    throw std::runtime_error(fmt::format("{}; {}", error.what(), batches.progress()));
  }
  log::info(batches.totals());
  return exit_success;
}

}  // namespace millrace::cli
