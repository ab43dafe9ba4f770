#include "handlers/handler_channel.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fcntl.h>
#include <sys/ioctl.h>

namespace millrace::cli {
namespace {

constexpr std::size_t piece_size = std::size_t{16} << 10U;
constexpr std::string_view white_space = " \t\r\n";

}  // namespace

handler_channel::handler_channel() {
  ::fcntl(requests_.write.get(), F_SETFL, O_NONBLOCK);
  ::fcntl(answers_.read.get(), F_SETFL, O_NONBLOCK);
}

void handler_channel::send(std::string_view bytes) {
  unsent_ = bytes;
  send_more();
}

void handler_channel::send_more() {
  if (const ssize_t count = ::write(requests_.write.get(), unsent_.data(), unsent_.size());
      count >= 0) {
    unsent_.remove_prefix(static_cast<std::size_t>(count));
  }
}

pollfd handler_channel::room_to_send() const {
  return {.fd = unsent_.empty() ? -1 : requests_.write.get(), .events = POLLOUT, .revents = 0};
}

std::size_t handler_channel::unread() const {
  int in_the_pipe = 0;
  ::ioctl(requests_.write.get(), FIONREAD, &in_the_pipe);
  return unsent_.size() + static_cast<std::size_t>(in_the_pipe);
}

// With no writer left, reading does not wait, even if the handler gets there first.
std::size_t handler_channel::close() {
  requests_.write = {};
  std::size_t taken_back = std::exchange(unsent_, {}).size();
  std::array<char, piece_size> buffer;
  while ((events_of(far_input(), POLLIN) & POLLIN) != 0) {
    const ssize_t count = ::read(far_input(), buffer.data(), buffer.size());
    taken_back += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  }
  return taken_back;
}

void handler_channel::receive() {
  std::array<char, piece_size> buffer;
  if (const ssize_t count = ::read(answers_.read.get(), buffer.data(), buffer.size()); count > 0) {
    received_.append(buffer.data(), static_cast<std::size_t>(count));
    received_.erase(0, received_.find_first_not_of(white_space));
  } else if (count == 0) {
    answers_.read = {};
  }
}

pollfd handler_channel::something_to_receive() const {
  return {.fd = answers_.read.get(), .events = POLLIN, .revents = 0};
}

// A last line needs no line feed.
std::optional<std::string> handler_channel::take_line() {
  const std::size_t end = received_.find('\n');
  if (received_.empty() ||
      (end == std::string::npos && received_.size() <= longest_line && !has_ended())) {
    return std::nullopt;
  }
  std::string line = received_.substr(0, end);
  received_.erase(0, received_.find_first_not_of(white_space, end));
  return line;
}

}  // namespace millrace::cli
