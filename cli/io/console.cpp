#include "io/console.hpp"

#include <climits>
#include <csignal>
#include <cstdlib>

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "io/system_calls.hpp"

namespace millrace::cli {
namespace {

/// Where a stream leads. The two streams share one when they lead to the same file or terminal.
struct destination {
  // Set once, by open_console.
  bool live = false;
  bool is_pipe = false;
  bool has_reader = false;

  std::mutex mutex;  // Guards the rest, and is held by each stream_lock.
  bool mid_line = false;
  std::string live_line;
};

destination error_destination;
destination separate_output_destination;
bool joined = false;

destination& destination_of(stream which) {
  return which == stream::err || joined ? error_destination : separate_output_destination;
}

int number_of(stream which) {
  return which == stream::out ? STDOUT_FILENO : STDERR_FILENO;
}

// A pipe takes up to PIPE_BUF bytes whole or not at all. So no short line is torn by another
// process that writes to it, or by our exit while it is full.
std::size_t next_write_to_pipe(std::string_view bytes) {
  if (bytes.size() <= PIPE_BUF) {
    return bytes.size();
  }
  const std::size_t last_that_fits = bytes.rfind('\n', PIPE_BUF - 1);
  const std::size_t end = last_that_fits != bytes.npos ? last_that_fits : bytes.find('\n');
  return end != bytes.npos ? end + 1 : bytes.size();
}

void write_to(stream which, std::string_view bytes, std::string_view what) {
  while (!bytes.empty()) {
    const std::size_t size =
        destination_of(which).is_pipe ? next_write_to_pipe(bytes) : bytes.size();
    write_all(number_of(which), bytes.substr(0, size), what);
    bytes.remove_prefix(size);
  }
}

void write_to_error(std::string_view bytes) {
  try {
    write_to(stream::err, bytes, {});
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): nowhere to report it.
  }
}

struct stat inspect(stream which) {
  struct stat file{};
  ::fstat(number_of(which), &file);
  destination& at = destination_of(which);
  at.is_pipe = S_ISFIFO(file.st_mode);
  at.has_reader = at.is_pipe || S_ISSOCK(file.st_mode) || ::isatty(number_of(which)) == 1;
  return file;
}

// A worker that was sent to the background must not draw over the shell's prompt.
bool in_background() {
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != ::getpgrp();
}

void erase_live_line(const destination& at) {
  if (!at.live_line.empty() && !in_background()) {
    write_to_error("\r\033[K");
  }
}

void draw_live_line(destination& at) {
  if (at.live_line.empty() || in_background()) {
    return;
  }
  // A line that wrapped could not be erased.
  winsize window{};
  ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  const std::size_t width = window.ws_col > 0 ? window.ws_col - 1U : std::string::npos;
  write_to_error((std::exchange(at.mid_line, false) ? "\n" : "") + at.live_line.substr(0, width));
}

}  // namespace

void open_console() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(number, F_GETFD) < 0) {
      // Opened the wrong way round, it fails as the closed stream would have.
      ::open("/dev/null", number == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
  }
  const struct stat out = inspect(stream::out);
  const struct stat err = inspect(stream::err);
  joined = out.st_dev == err.st_dev && out.st_ino == err.st_ino;
  const char* const terminal = std::getenv("TERM");
  error_destination.live =
      ::isatty(STDERR_FILENO) == 1 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

bool streams_are_joined() {
  return joined;
}

bool has_reader(stream which) {
  return destination_of(which).has_reader;
}

bool is_blocked(stream which) {
  return events_of(number_of(which), POLLOUT) == 0;
}

stream_lock::stream_lock(stream to) : to_(to), lock_(destination_of(to).mutex) {
  erase_live_line(destination_of(to_));
}

stream_lock::~stream_lock() {
  draw_live_line(destination_of(to_));
}

void stream_lock::write(std::string_view bytes) {
  if (bytes.empty()) {
    return;
  }
  destination_of(to_).mid_line = bytes.back() != '\n';
  if (to_ == stream::out) {
    write_to(stream::out, bytes, "can't write to standard output");
  } else {
    write_to_error(bytes);
  }
}

void stream_lock::start_line() {
  if (destination_of(to_).mid_line) {
    write("\n");
  }
}

void print(std::string_view text) {
  stream_lock(stream::out).write(text);
}

void print_log_line(std::string_view line) {
  stream_lock lock(stream::err);
  lock.start_line();
  lock.write(line);
}

bool has_live_line() {
  return error_destination.live;
}

void set_live_line(std::string text) {
  if (has_live_line()) {
    const stream_lock redrawing(stream::err);
    error_destination.live_line = std::move(text);
  }
}

}  // namespace millrace::cli
