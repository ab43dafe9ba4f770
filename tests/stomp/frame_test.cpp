#include "queues/stomp/frame.hpp"

#include <gmock/gmock.h>

#include "support/scoped_variable.hpp"

namespace millrace::detail::stomp {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

frame only_frame(std::string_view bytes, const frame_limits& limits = {}) {
  std::vector<frame> frames = frame_parser(limits).parse(bytes);
  EXPECT_EQ(frames.size(), 1);
  return std::move(frames.at(0));
}

TEST(stomp_frame, is_written_as_the_specification_says) {
  EXPECT_EQ(encode({"SEND", {{"a:b", " x\r\n\\ "}}, "hi"}), "SEND\na\\cb: x\\r\\n\\\\ \n\nhi\0"s);
  EXPECT_EQ(encode({"SEND", {}, "a\0b"s, true}), "SEND\ncontent-length:3\n\na\0b\0"s);
  EXPECT_EQ(encode({"CONNECT", {{"passcode", "a:\\b"}}}), "CONNECT\npasscode:a:\\b\n\n\0"s);
}

TEST(stomp_frame, that_would_be_read_as_something_else_is_not_written) {
  EXPECT_THROW((void)encode({"SEND", {}, "a\0DISCONNECT"s}), std::invalid_argument);
  EXPECT_THROW((void)encode({"SEND", {{"content-length", "0"}}, "a"}), std::invalid_argument);
  EXPECT_THROW((void)encode({"SEND", {{"", "a"}}}), std::invalid_argument);
  EXPECT_THROW((void)encode({"CONNECT", {{"login", "a\nhost:b"}}}), std::invalid_argument);
}

TEST(stomp_parser, decodes_escapes_and_trims_nothing) {
  const frame read = only_frame("MESSAGE\na\\cb: x\\r\\n\\\\n \nempty:\n\nbody\0"s);
  EXPECT_EQ(read.command, "MESSAGE");
  EXPECT_EQ(read.headers, (header_map{{"a:b", " x\r\n\\n "}, {"empty", ""}}));
  EXPECT_EQ(read.body, "body");
  EXPECT_FALSE(read.sized);
}

TEST(stomp_parser, decodes_no_escapes_in_connected) {
  EXPECT_EQ(only_frame("CONNECTED\nsession:a:\\t\n\n\0"s).header("session"), "a:\\t");
}

TEST(stomp_parser, takes_the_first_of_a_repeated_header) {
  const frame read = only_frame("MESSAGE\nk:1\nk:2\ncontent-length:1\ncontent-length:9\n\nx\0"s);
  EXPECT_EQ(read.header("k"), "1");
  EXPECT_EQ(read.body, "x");
}

TEST(stomp_parser, accepts_crlf_and_skips_heartbeats) {
  const frame read = only_frame("\n\r\nRECEIPT\r\nreceipt-id:7\r\n\r\n\0\r\n\n"s);
  EXPECT_EQ(read.command, "RECEIPT");
  EXPECT_EQ(read.header("receipt-id"), "7");
}

TEST(stomp_parser, reads_through_nuls_when_it_has_a_length) {
  EXPECT_EQ(only_frame("MESSAGE\ncontent-length:3\n\n\0\n\0\0"s).body, "\0\n\0"s);
  EXPECT_TRUE(only_frame("MESSAGE\ncontent-length:0\n\n\0"s).sized);
}

TEST(stomp_parser, keeps_a_bare_nul_if_frames_end_with_a_line_feed) {
  frame_parser parser({});
  parser.expect_line_feed_after_frames();
  EXPECT_TRUE(parser.parse("MESSAGE\n\na\0"s).empty());
  EXPECT_EQ(parser.parse("b\0\0\n"s).at(0).body, "a\0b\0"s);
}

TEST(stomp_parser, refuses_a_stream_in_which_it_cannot_find_the_frames) {
  for (const std::string& stream :
       {"HTTP/1.1 400"s, "\x15\x03\x03"s, std::string(17, 'A'), "MESSAGE\ncontent-length:-1\n\n"s,
        "MESSAGE\ncontent-length:99999999999999999999\n\n"s,
        "MESSAGE\ncontent-length:1\n\nab\0"s}) {
    EXPECT_THROW((void)frame_parser({}).parse(stream), protocol_error) << stream;
  }
}

TEST(stomp_parser, marks_a_frame_with_a_malformed_header_and_goes_on) {
  for (const std::string line : {"k:\\t", "k:\\", "no colon", ":no name"}) {
    const auto frames = frame_parser({}).parse("MESSAGE\n" + line + "\nack:1\n\n\0ERROR\n\n\0"s);
    ASSERT_EQ(frames.size(), 2);
    EXPECT_NE(frames[0].flaw, "");
    EXPECT_EQ(frames[0].headers, (header_map{{"ack", "1"}}));
    EXPECT_EQ(frames[1].flaw, "");
  }
}

TEST(stomp_parser, keeps_what_it_takes_to_refuse_a_message_whose_headers_are_too_large) {
  const frame read = only_frame(
      "MESSAGE\nbig:" + std::string(5000, 'x') + "\nk:v\nack:1\ncontent-length:1\n\n\0\0"s,
      {.headers = 100});
  EXPECT_THAT(read.flaw, HasSubstr("headers are larger than 100"));
  EXPECT_EQ(read.headers, (header_map{{"ack", "1"}}));
  EXPECT_EQ(read.body, "\0"s);
}

TEST(stomp_parser, keeps_a_body_in_memory_then_in_a_file_then_not_at_all) {
  const auto with_body = [](const std::string& body) {
    return only_frame("MESSAGE\n\n" + body + '\0', {.body = 4, .spilled_body = 8});
  };
  EXPECT_EQ(with_body("1234").body, "1234");

  const frame spilled = with_body("12345678");
  EXPECT_EQ(spilled.body, "");
  EXPECT_EQ(spilled.whole_body(), "12345678");

  const frame dropped = with_body("123456789");
  EXPECT_EQ(dropped.whole_body(), "");
  EXPECT_EQ(dropped.body_size, 9);
  EXPECT_THAT(dropped.flaw, HasSubstr("body is larger than 8"));
}

TEST(stomp_parser, says_why_a_body_could_not_go_to_a_file_and_reads_the_next_frame) {
  const test::scoped_variable nowhere("TMPDIR", "/dev/null");
  const std::vector<frame> frames =
      frame_parser({.body = 4, .spilled_body = 8}).parse("MESSAGE\n\n12345\0MESSAGE\n\nnext\0"s);
  ASSERT_EQ(frames.size(), 2);
  EXPECT_THAT(frames[0].flaw, HasSubstr("temporary file: Not a directory"));
  EXPECT_EQ(frames[0].whole_body(), "");
  EXPECT_EQ(frames[1].body, "next");
}

}  // namespace
}  // namespace millrace::detail::stomp
