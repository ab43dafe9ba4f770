#include "stomp/stream_laws.hpp"

#include <algorithm>
#include <iterator>
#include <stdexcept>
#include <tuple>

#include "queues/stomp/frame.hpp"
#include "queues/stomp/stomp_message.hpp"

namespace millrace::test {
namespace {

using namespace detail::stomp;
using namespace std::string_literals;

constexpr frame_limits tight{.headers = 300, .body = 40};

void require(bool holds, const char* law) {
  if (!holds) {
    throw std::logic_error(law);
  }
}

bool same(const frame& a, const frame& b) {
  const auto parts = [](const frame& f) {
    return std::tie(f.command, f.headers, f.body, f.sized, f.body_size, f.flaw);
  };
  return parts(a) == parts(b);
}

struct reading {
  std::vector<frame> frames;
  bool refused = false;
};

reading read_in_pieces(std::string_view stream, std::size_t piece, bool line_feeds) {
  frame_parser parser(tight);
  if (line_feeds) {
    parser.expect_line_feed_after_frames();
  }
  reading result;
  try {
    for (std::size_t at = 0; at < stream.size(); at += piece) {
      std::ranges::move(parser.parse(stream.substr(at, piece)), std::back_inserter(result.frames));
    }
  } catch (const protocol_error&) {
    result.refused = true;
  }
  return result;
}

frame sent_and_read(const frame& sent) {
  std::vector<frame> read = frame_parser({}).parse(encode(sent));
  require(read.size() == 1, "a frame is read back as one frame");
  return std::move(read.front());
}

void check_copy(frame arrived) {
  const stomp_message before(std::move(arrived));
  if (before.why_incomplete.empty()) {
    const stomp_message after(
        sent_and_read(before.send_for({.metadata = before.metadata}, "q", text_encoding::java)));
    require(before.body() == after.body() &&
                std::tie(before.headers, before.metadata.id, before.metadata.attempt) ==
                    std::tie(after.headers, after.metadata.id, after.metadata.attempt),
            "a copy is the same message");
  }
}

void check_frame(frame read) {
  require(read.body.size() <= tight.body, "no body is over the limit");
  require(read.body.size() == read.body_size || !read.flaw.empty(), "a missing body is a flaw");
  const bool can_be_sent = !read.command.starts_with("CONNECT") &&
                           (read.sized || read.body.find('\0') == read.body.npos);
  if (read.flaw.empty() && can_be_sent) {
    require(same(sent_and_read(read), read), "a frame is read back as it was written");
  }
  check_copy(std::move(read));
}

}  // namespace

void check_stream_laws(std::string_view stream) {
  for (const bool line_feeds : {false, true}) {
    reading by_byte = read_in_pieces(stream, 1, line_feeds);
    for (const std::size_t piece : {std::size_t{7}, stream.size()}) {
      const reading other = read_in_pieces(stream, piece, line_feeds);
      require(other.refused == by_byte.refused, "cuts don't change whether a stream is refused");
      require(other.refused || std::ranges::equal(other.frames, by_byte.frames, same),
              "cuts don't change the frames");
    }
    for (frame& each : by_byte.frames) {
      check_frame(std::move(each));
    }
  }
}

std::vector<std::string> sample_streams() {
  return {
      "CONNECTED\r\nversion:1.2\r\nsession:ID:a\\b\r\n\r\n\0\n\n\r\nRECEIPT\nreceipt-id:1\n\n\0\n"s,
      "MESSAGE\nack:a\\c1\nk:\\n\\r\\\\\nk:again\ncontent-length:3\n\na\0b\0\n"s,
      "MESSAGE\nmessage-id:7\npriority:4\nexpires:x\n\n\xC0\x80\xED\xA0\xBD\xED\xB8\x80\0z\0\n"s,
      "MESSAGE\nface:\U0001F600\n\n\U0001F600\0\n"s,
      "MESSAGE\nmillrace_attempt:3\nmillrace_id:i\nreply-to:/queue/r\nJMSX:1\nreceipt:2\n\nb\0\n"s,
      "MESSAGE\nmillrace_packed_0:500A2E613A620A0A00\n\nb\0\n"s,
      "MESSAGE\nlong:" + std::string(290, 'h') + "\nack:1\n\n" + std::string(45, 'b') + "\0\n"s,
  };
}

}  // namespace millrace::test
