// Addresses are kept in users' scripts and unit files, so each of these must keep its meaning.

#include "queues/broker/address.hpp"

#include <string>
#include <string_view>

#include <gmock/gmock.h>

namespace millrace::detail {
namespace {

using namespace std::string_literals;

broker_address parsed(std::string_view text) {
  return parse_address(
      text, {.tls_scheme = "amqps", .port = 5672, .tls_port = 5671, .parameters = {"queue"}}, {});
}

TEST(an_address, keeps_the_meaning_of_an_unusual_login) {
  const struct {
    std::string written, user, password;
  } logins[] = {
      {"", "", ""},
      {"@", "", ""},
      {"me@", "me", ""},
      {"me:@", "me", ""},
      {":secret@", "", "secret"},
      {"me:1234@", "me", "1234"},
      {"me:a:b::@", "me", "a:b::"},
      {"me:!$&'()*+,;=@", "me", "!$&'()*+,;="},
      {"Me.-_~:A+b=@", "Me.-_~", "A+b="},
      {"me%40corp%3Aeu:%2f%3F%23%5B%5D%20@", "me@corp:eu", "/?#[] "},
      {"me:%2540@", "me", "%40"},
      {"me:%C3%A9%FF@", "me", "\xC3\xA9\xFF"},
      {"me:a%0D%0Ab%0A@", "me", "a\r\nb\n"},
      {"me:a%00b@", "me", "a\0b"s},
  };
  for (const auto& [written, user, password] : logins) {
    const broker_address address = parsed("amqp://" + written + "localhost");
    EXPECT_EQ(address.user, user) << written;
    EXPECT_EQ(address.password, password) << written;
    EXPECT_EQ(address.printable, "amqp://localhost:5672") << written;
  }
}

TEST(an_address, keeps_the_meaning_of_an_unusual_scheme_host_or_port) {
  const struct {
    std::string written, host, printable;
  } servers[] = {
      {"AmQpS://LocalHost", "LocalHost", "amqps://LocalHost:5671"},
      {"amqp://localhost:", "localhost", "amqp://localhost:5672"},
      {"amqp://localhost:00080", "localhost", "amqp://localhost:80"},
      {"amqp://127.0.0.1:65535", "127.0.0.1", "amqp://127.0.0.1:65535"},
      {"amqp://my_broker.test.", "my_broker.test.", "amqp://my_broker.test.:5672"},
      {"amqp://local%68ost", "localhost", "amqp://localhost:5672"},
      {"amqp://[::1]", "::1", "amqp://[::1]:5672"},
      {"amqp://[::ffff:127.0.0.1]:1", "::ffff:127.0.0.1", "amqp://[::ffff:127.0.0.1]:1"},
  };
  for (const auto& [written, host, printable] : servers) {
    const broker_address address = parsed(written);
    EXPECT_EQ(address.host, host) << written;
    EXPECT_EQ(address.printable, printable) << written;
    EXPECT_EQ(address.tls, printable.starts_with("amqps")) << written;
  }
}

TEST(an_address, keeps_the_meaning_of_an_unusual_path) {
  for (const auto& [written, path] : {std::pair{"", ""},
                                      {"/", ""},
                                      {"//", "/"},
                                      {"/%2F", "/"},
                                      {"/a//b/", "a//b/"},
                                      {"/./a/../b", "./a/../b"},
                                      {"/a:b+c!$&'()*,;=", "a:b+c!$&'()*,;="},
                                      {"/caf%C3%A9%20%40", "caf\u00E9 @"}}) {
    EXPECT_EQ(parsed("amqp://localhost"s + written).path, path) << written;
  }
}

TEST(an_address, keeps_the_meaning_of_an_unusual_query) {
  for (const auto& [written, queue] : {std::pair{"queue", ""},
                                       {"queue=", ""},
                                       {"queue=a+b", "a+b"},
                                       {"queue=a=b", "a=b"},
                                       {"queue=a/b?c:d;e", "a/b?c:d;e"},
                                       {"queue=a%26b%20%23%0A", "a&b #\n"},
                                       {"%71ueue=a", "a"},
                                       {"queue=a&queue=b", "b"},
                                       {"queue=a&", "a"},
                                       {"heartbeat=03&queue=a", "a"}}) {
    EXPECT_THAT(parsed("amqp://localhost?"s + written).parameters,
                testing::ElementsAre(testing::Pair("queue", queue)))
        << written;
  }
}

TEST(an_address, that_needs_an_escape_is_refused_without_a_piece_of_its_password) {
  for (const std::string odd : {"@", "/", "?", "#", "%", "%4", "[", "]", " ", "\"", "<", "\\", "^",
                                "`", "{", "|", "\n", "\u00E9"}) {
    for (const std::string& text : {"amqp://me:4242" + odd + "xyzzy@localhost/?queue=q",
                                    "amqp://me:4242xyzzy@localhost/@" + odd}) {
      EXPECT_THAT([&] { return parsed(text); },
                  testing::ThrowsMessage<queue_error>(
                      testing::AllOf(testing::HasSubstr("percent-escape"),
                                     testing::Not(testing::ContainsRegex("4242|xyzzy")))))
          << text;
    }
  }
}

}  // namespace
}  // namespace millrace::detail
