#include <array>

#include <poll.h>

#include "io/system_calls.hpp"
#include "shell.hpp"
#include "support/loopback_listener.hpp"

namespace millrace::test {
namespace {

/// A loopback port that answers as a STOMP broker would. Real brokers have tests of their own.
class login_server {
 public:
  /// Reads one login, and returns it. The client waits for an answer until refuse_login.
  std::string read_login() {
    await(listener_.get());
    client_ = {listener_.accept(), "can't accept"};
    std::string frame;
    for (std::array<char, 1024> buffer; frame.find('\0') == std::string::npos;) {
      await(client_.get());
      const std::string_view piece = cli::read_some(client_.get(), buffer, "can't read");
      if (piece.empty()) {
        break;
      }
      frame += piece;
    }
    return frame;
  }

  void refuse_login() {
    cli::write_all(client_.get(), "ERROR\nmessage:User name [me] or password is invalid.\n\n\0"s,
                   "can't answer");
    client_ = {};
  }

  bool has_pending_connection() const { return cli::events_of(listener_.get(), POLLIN) != 0; }

  std::string host() const { return "127.0.0.1:" + std::to_string(listener_.port()); }

 private:
  static void await(int socket) {
    pollfd readable{.fd = socket, .events = POLLIN, .revents = 0};
    if (::poll(&readable, 1, static_cast<int>(timeout.count()) * 1000) != 1) {
      throw std::runtime_error("no login came");
    }
  }

  loopback_listener listener_;
  cli::descriptor client_;
};

class password : public shell {
 protected:
  bool lacks_activemq() const {
    return ::testing::Value(refusal("millrace status stomp://"), HasSubstr("no ActiveMQ support"));
  }
};

TEST_F(password, from_any_source_reaches_the_broker_and_shows_nowhere_else) {
  if (lacks_activemq()) {
    GTEST_SKIP() << "this build has no ActiveMQ support";
  }
  run(R"(printf '\xef\xbb\xbfsesame\r\nsecond line\r\n' > saved)");
  for (const char* use : {
           "exec millrace work stomp://me:sesame@$host/q -- true",
           "MILLRACE_PASSWORD=sesame exec millrace work stomp://me:old@$host/q -- true",
           "MILLRACE_PASSWORD=old exec millrace push stomp://me@$host/q --password-file saved",
           "exec millrace status stomp://me@$host/q "
           "--password-file <(printf ses; sleep 0.2; echo ame)",
       }) {
    login_server broker;
    process client = start("host=" + broker.host() + "; " + use, "a message\n");
    EXPECT_THAT(broker.read_login(), HasSubstr("\npasscode:sesame\n")) << use;
    EXPECT_THAT(contents_of("/proc/" + std::to_string(client.id()) + "/cmdline"),
                AllOf(HasSubstr(broker.host()), Not(HasSubstr("sesame"))));
    broker.refuse_login();
    EXPECT_EQ(client.wait(), 2);
    EXPECT_THAT(client.errors(), AllOf(HasSubstr("login"), Not(HasSubstr("sesame"))));
  }
}

// A broker may lock an account after a few failures.
TEST_F(password, that_is_wrong_is_tried_only_once_by_a_batch) {
  if (lacks_activemq()) {
    GTEST_SKIP() << "this build has no ActiveMQ support";
  }
  login_server broker;
  process client =
      start("exec millrace work stomp://me:wrong@" + broker.host() + "/q --until-empty -- true");
  broker.read_login();
  broker.refuse_login();
  EXPECT_EQ(client.wait(), 2);
  EXPECT_THAT(client.errors(), HasSubstr("login"));
  EXPECT_FALSE(broker.has_pending_connection());
}

TEST_F(password, is_not_in_a_jobs_environment) {
  given({"a", "b"});
  const shell_result result =
      run("echo sesame > saved; MILLRACE_PASSWORD=sesame "
          "millrace work q --password-file saved --until-empty -- env");
  EXPECT_THAT(result.out + result.err,
              AllOf(HasSubstr("MILLRACE_ATTEMPT=1"), Not(HasSubstr("sesame"))));
}

// None of these gets as far as a connection.
TEST_F(password, in_a_misplaced_or_malformed_address_is_not_repeated) {
  for (const char* use :
       {"$a", "status q $a", "push q $a", "dead $a", "work q --timeout $a -- true", "work q -- $a",
        "status q --password-file $a", "status x$a"}) {
    EXPECT_THAT(refusal("a=amqp://me:ses@me/42@localhost/; millrace "s + use),
                AllOf(Not(HasSubstr("ses")), Not(HasSubstr("/42"))));
  }
}

}  // namespace
}  // namespace millrace::test
