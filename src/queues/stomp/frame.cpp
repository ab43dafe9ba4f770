#include "queues/stomp/frame.hpp"

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

#include "queues/broker/number.hpp"

namespace millrace::detail::stomp {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::string_view length_header = "content-length";
constexpr std::size_t longest_command = 16;

/// In a header, each of the first is written as a backslash and the matching one of the second.
constexpr std::string_view special = "\r\n:\\";
constexpr std::string_view escapes = "rnc\\";

/// What it takes to skip a frame and refuse its message. These are kept past the limit on headers.
constexpr std::array<std::string_view, 4> vital_headers{length_header, "ack", "subscription",
                                                        "message-id"};
constexpr std::size_t longest_vital_line = 1024;

/// The two frames that open a connection keep the syntax of STOMP 1.0.
bool has_escapes(std::string_view command) {
  return command != "CONNECT" && command != "CONNECTED";
}

void append_escaped(std::string& out, std::string_view text) {
  for (std::size_t at = 0; (at = text.find_first_of(special)) != npos; text.remove_prefix(at + 1)) {
    out.append(text.substr(0, at)).append({'\\', escapes[special.find(text[at])]});
  }
  out += text;
}

/// Nothing if `text` has an escape that is not defined.
std::optional<std::string> unescaped(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  for (std::size_t at = 0; (at = text.find('\\')) != npos; text.remove_prefix(at + 2)) {
    const std::size_t which = at + 1 < text.size() ? escapes.find(text[at + 1]) : npos;
    if (which == npos) {
      return std::nullopt;
    }
    plain.append(text.substr(0, at)).push_back(special[which]);
  }
  plain += text;
  return plain;
}

/// Removes the first `count` of `bytes`, or all if there are fewer, and returns them.
std::string_view take(std::string_view& bytes, std::size_t count) {
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(taken.size());
  return taken;
}

}  // namespace

std::string_view frame::header(std::string_view name) const {
  const auto found = headers.find(name);
  return found != headers.end() ? std::string_view(found->second) : std::string_view();
}

std::string frame::whole_body() const {
  try {
    return spilled ? spilled->contents() : body;
  } catch (const std::system_error&) {
    throw queue_error("can't read a large message back from its temporary file");
  }
}

std::string encode(const frame& source) {
  std::string out = source.command + '\n';
  for (const auto& [name, value] : source.headers) {
    if (name.empty() || name == length_header) {
      throw std::invalid_argument("a STOMP header can't be named '" + name + "'");
    }
    if (has_escapes(source.command)) {
      append_escaped(out, name);
      out += ':';
      append_escaped(out, value);
    } else if (name.find_first_of("\r\n:") == npos && value.find_first_of("\r\n") == npos) {
      out.append(name).append(":").append(value);
    } else {
      throw std::invalid_argument("a header of a " + source.command + " frame can't be escaped");
    }
    out += '\n';
  }
  if (source.sized) {
    out.append(length_header).append(":").append(std::to_string(source.body.size())) += '\n';
  } else if (source.body.find('\0') != npos) {
    throw std::invalid_argument("a STOMP body with a NUL needs a content-length");
  }
  out.reserve(out.size() + source.body.size() + 2);
  out.append("\n").append(source.body) += '\0';
  return out;
}

std::vector<frame> frame_parser::parse(std::string_view bytes) {
  std::vector<frame> frames;
  while (!bytes.empty() || state_ == state::complete) {
    switch (state_) {
      case state::command:
        read_command(bytes);
        break;
      case state::header:
        read_header(bytes);
        break;
      case state::counted_body:
        read_counted_body(bytes);
        break;
      case state::terminator:
        read_terminator(bytes);
        break;
      case state::open_body:
        read_open_body(bytes);
        break;
      case state::after_nul:
        read_after_nul(bytes);
        break;
      case state::complete:
        frames.push_back(std::exchange(frame_, {}));
        headers_size_ = 0;
        body_dropped_ = false;
        state_ = state::command;
        break;
    }
  }
  return frames;
}

// Byte by byte, so that a server of another protocol is known at once. An empty line is a
// heartbeat.
void frame_parser::read_command(std::string_view& bytes) {
  const char next = take(bytes, 1).front();
  if (next == '\n') {
    if (line_.ends_with('\r')) {
      line_.pop_back();
    }
    frame_.command = std::exchange(line_, {});
    state_ = frame_.command.empty() ? state::command : state::header;
  } else if (((next >= 'A' && next <= 'Z') || next == '\r') && !line_.ends_with('\r') &&
             line_.size() < longest_command) {
    line_ += next;
  } else {
    throw protocol_error("what it sent is not a STOMP frame");
  }
}

void frame_parser::read_header(std::string_view& bytes) {
  const std::string_view piece = take(bytes, bytes.find('\n'));
  line_size_ += piece.size();
  line_ += piece.substr(0, std::max(limits_.headers, longest_vital_line) - line_.size());
  if (take(bytes, 1).empty()) {
    return;
  }
  std::string_view line = line_;
  if (line.ends_with('\r')) {
    line.remove_suffix(1);
  }
  if (line.empty()) {
    end_headers();
  } else if (headers_size_ += line_size_ + 1; headers_size_ <= limits_.headers) {
    add_header(line);
  } else {
    note_flaw("its headers are larger than " + std::to_string(limits_.headers) + " bytes");
    if (line_size_ <= longest_vital_line &&
        std::ranges::count(vital_headers, line.substr(0, line.find(':'))) != 0) {
      add_header(line);
    }
  }
  line_.clear();
  line_size_ = 0;
}

void frame_parser::add_header(std::string_view line) {
  const std::size_t colon = line.find(':');
  if (colon == npos || colon == 0) {
    note_flaw("one of its header lines has no name");
    return;
  }
  const auto decode = [&](std::string_view text) {
    return has_escapes(frame_.command) ? unescaped(text) : std::string(text);
  };
  auto name = decode(line.substr(0, colon));
  auto value = decode(line.substr(colon + 1));
  if (name && value) {
    frame_.headers.try_emplace(std::move(*name), std::move(*value));  // The first of a name counts.
  } else {
    note_flaw("one of its headers has an undefined escape sequence");
  }
}

void frame_parser::end_headers() {
  const auto stated = frame_.headers.find(length_header);
  if (stated == frame_.headers.end()) {
    state_ = state::open_body;
    return;
  }
  const auto length = to_number<std::uint64_t>(stated->second);
  if (!length) {
    throw protocol_error("a frame's content-length is not a number");
  }
  frame_.headers.erase(stated);
  frame_.sized = true;
  body_left_ = *length;
  state_ = state::counted_body;
}

void frame_parser::read_counted_body(std::string_view& bytes) {
  const std::string_view piece = take(bytes, std::min<std::uint64_t>(body_left_, bytes.size()));
  add_to_body(piece);
  body_left_ -= piece.size();
  if (body_left_ == 0) {
    state_ = state::terminator;
  }
}

void frame_parser::read_terminator(std::string_view& bytes) {
  if (take(bytes, 1).front() != '\0') {
    throw protocol_error("a frame's body is longer than its content-length");
  }
  state_ = state::complete;
}

void frame_parser::read_open_body(std::string_view& bytes) {
  add_to_body(take(bytes, bytes.find('\0')));
  if (!take(bytes, 1).empty()) {
    state_ = line_feed_follows_ ? state::after_nul : state::complete;
  }
}

void frame_parser::read_after_nul(std::string_view& bytes) {
  if (bytes.front() == '\n') {
    state_ = state::complete;
  } else {
    add_to_body({"\0", 1});
    state_ = state::open_body;
  }
}

void frame_parser::add_to_body(std::string_view bytes) {
  frame_.body_size += bytes.size();
  if (frame_.body_size <= limits_.body) {
    frame_.body += bytes;
    return;
  }
  if (body_dropped_) {
    return;
  }
  if (frame_.body_size <= limits_.spilled_body) {
    try {
      spill_file& file = frame_.spilled ? *frame_.spilled : frame_.spilled.emplace("its body");
      file.append(std::exchange(frame_.body, {}));
      file.append(bytes);
      return;
    } catch (const std::system_error& error) {
      note_flaw("there was no room for its body in a temporary file: " + error.code().message());
    }
  }
  note_flaw("its body is larger than " +
            std::to_string(std::max(limits_.body, limits_.spilled_body)) + " bytes");
  frame_.body = {};
  frame_.spilled.reset();
  body_dropped_ = true;
}

void frame_parser::note_flaw(std::string_view flaw) {
  if (frame_.flaw.empty()) {
    frame_.flaw = flaw;
  }
}

}  // namespace millrace::detail::stomp
