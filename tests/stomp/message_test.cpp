#include <gmock/gmock.h>

#include "queues/stomp/packing.hpp"
#include "queues/stomp/stomp_message.hpp"
#include "queues/stomp/text.hpp"

namespace millrace::detail::stomp {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;

TEST(java_text, becomes_utf8) {
  EXPECT_EQ(from_java_text("a\xC0\x80z"), "a\0z"s);
  EXPECT_EQ(from_java_text("\xED\xA0\xBD\xED\xB8\x80"), "\U0001F600");
  EXPECT_EQ(from_java_text("\xED\xAF\xBF\xED\xBF\xBF"), "\U0010FFFF");
}

TEST(java_text, is_made_from_utf8) {
  EXPECT_EQ(to_java_text("a\0\u00E9\U0001F600"s), "a\xC0\x80\u00E9\xED\xA0\xBD\xED\xB8\x80");
  EXPECT_EQ(to_java_text("\U0010FFFF"), "\xED\xAF\xBF\xED\xBF\xBF");
  EXPECT_EQ(to_java_text("\xF4\x90\x80\x80\xF0\x9F\x98"), "\xF4\x90\x80\x80\xF0\x9F\x98");
}

TEST(java_text, is_otherwise_left_as_it_is) {
  for (const std::string text : {"\u00E9\uD7FF\U0001F600", "\xED\xA0\xBD", "\xED\xA0\xBD\xED\xB8",
                                 "\xED\xB8\x80\xED\xA0\xBD", "\xC0", "\xFF"}) {
    EXPECT_EQ(from_java_text(text), text);
  }
}

TEST(a_header, is_packed_if_java_would_mend_it) {
  const header_map sound{{"name", "a\u00E9\uFFFD\uFFFF"}};
  EXPECT_EQ(packed(sound), sound);
  for (const char* text : {"\xFF", "\xC3", "\xC0\x80", "\xED\xA0\xBD", "\xF4\x90\x80\x80"}) {
    header_map sent = packed({{"name", text}});
    EXPECT_FALSE(sent.contains("name")) << testing::PrintToString(text);
    EXPECT_EQ(take_packed(sent), (header_map{{"name", text}}));
  }
}

TEST(stomp_message, with_no_body_and_no_length_is_not_taken_for_an_empty_message) {
  EXPECT_THAT(stomp_message({"MESSAGE"}).why_incomplete, HasSubstr("STOMP can't carry"));
  EXPECT_EQ(stomp_message({.command = "MESSAGE", .sized = true}).why_incomplete, "");
}

TEST(stomp_message, keeps_its_expiry_through_a_retry_but_not_as_a_dead_letter) {
  const stomp_message arrived({.headers = {{"expires", "99"}, {"priority", "7"}}, .sized = true});
  EXPECT_THAT(arrived.headers, testing::IsEmpty());
  const auto copy = [&](queue_role to) {
    return arrived.send_for({.to = to}, "q", text_encoding::utf8);
  };
  EXPECT_EQ(copy(queue_role::main).header("expires"), "99");
  EXPECT_EQ(copy(queue_role::main).header("priority"), "7");
  EXPECT_EQ(copy(queue_role::dead).header("expires"), "");
}

TEST(stomp_message, has_the_priority_that_it_was_pushed_with_or_else_one_for_its_jms_priority) {
  const std::map<int, int> jms_priority_of{{-4, 0}, {-1, 3}, {1, 5}, {2, 5},
                                           {5, 7},  {8, 8},  {9, 9}};
  for (const auto& [ours, theirs] : jms_priority_of) {
    header_map sent = first_send({.priority = ours}, {.queue = "q"}).headers;
    EXPECT_EQ(sent.at("priority"), std::to_string(theirs));
    EXPECT_EQ(stomp_message({.headers = sent}).priority, ours);
    sent.erase("millrace_priority");
    EXPECT_EQ(stomp_message({.headers = sent}).priority,
              ours > 0 && ours % 2 == 0 ? ours - 1 : ours);
  }
  EXPECT_EQ(stomp_message({.headers = {{"priority", "4"}}}).priority, 0);
}

TEST(stomp_message, is_copied_with_a_key_that_no_group_can_have) {
  const std::string key(20'000, 'k');
  const stomp_message arrived({.headers = {{"millrace_key", key}}, .sized = true});
  const frame copy = arrived.send_for({}, "q", text_encoding::utf8);
  EXPECT_EQ(copy.header("JMSXGroupID"), "");
  EXPECT_EQ(stomp_message({.headers = copy.headers}).key, key);
}

TEST(stomp_message, has_its_group_for_a_key_if_the_broker_shows_it) {
  const header_map group{{"JMSXGroupID", "g"}};
  const stomp_message foreign({.headers = group, .sized = true});
  EXPECT_EQ(foreign.key, "g");
  EXPECT_EQ(foreign.headers, group);
  EXPECT_EQ(foreign.send_for({}, "q", text_encoding::utf8).header("JMSXGroupID"), "g");

  for (const header_map& pushed : {header_map(), group}) {
    const stomp_message ours(first_send({.headers = pushed, .key = "k"}, {.queue = "q"}));
    EXPECT_EQ(ours.key, "k");
    EXPECT_EQ(ours.headers, pushed);
  }
}

TEST(stomp_message, is_not_sent_with_a_reserved_header_or_too_many) {
  EXPECT_THROW(require_sendable({.headers = {{"millrace_attempt", "9"}}}), queue_error);
  EXPECT_THROW(require_sendable({.headers = {{"k", std::string(1 << 17, 'v')}}}), queue_error);
}

}  // namespace
}  // namespace millrace::detail::stomp
