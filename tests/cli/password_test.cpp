#include "password.hpp"

#include <array>

#include <poll.h>

#include "io/system_calls.hpp"
#include "jobs/job_command.hpp"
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

// Nor does any of these.
TEST_F(password, in_a_parameter_of_a_misplaced_address_is_not_repeated) {
  for (const char* address : {"postgresql://me:sesame@127.0.0.1/db?sslpassword=sesame",
                              "postgres://127.0.0.1/db?pass%77ord=a@b:sesame&queue=q",
                              "postgresql://127.0.0.1/db?password=a \" sesame"}) {
    for (const char* use :
         {R"("$a")", R"(status q "$a")", R"(push q "$a")", R"(status --queue="$a")",
          R"(work q --timeout="$a" -- true)", R"(work q --metrics "$a" -- true)",
          R"(work q -- "$a")", R"(status q --password-file "$a")", R"(schema "$a")"}) {
      EXPECT_THAT(refusal("a='"s + address + "'; millrace " + use),
                  AllOf(HasSubstr("***"), Not(HasSubstr("sesame"))))
          << use;
    }
  }
}

TEST_F(password, at_the_end_of_a_quoted_address_leaves_the_rest_of_the_error) {
  EXPECT_EQ(refusal("millrace status q 'postgres:///db?password=sesame'"),
            "millrace: unexpected argument \"postgres:///db?password=***\" "
            "(see millrace status --help)\n");
  EXPECT_THAT(refusal("millrace work q --grace='postgres:///db?password=sesame' -- true"),
              HasSubstr("password=***\" (see millrace work --help)"));
}

TEST_F(password, that_is_meant_for_libpq_is_left_to_jobs) {
  given({"a"});
  EXPECT_EQ(run("PGPASSWORD=theirs millrace work q --until-empty -- printenv PGPASSWORD").out,
            "theirs\n");
}

TEST(passwords, of_libpq_are_starred_in_logs_and_in_arguments) {
  // The secrets are in braces.
  for (const std::string_view marked : {
           "postgresql://me:{pw}@a:1,b:2/db?queue=q",
           "postgresql://me@host:5432/db?password={pw}&queue=q",
           "postgresql:///db?queue=q&host=/run/db&sslpassword={pw}",
           "postgres://me:{one}@host/db?password={two}&queue=q&sslpassword={three}&password={4}",
           "postgres://host/db?pass%77ord={pw}&%70%61ssw%6Frd={pw}&PASSWORD={pw}&password%20={pw}",
           "postgres:///?oauth_client_secret={a}&scram_client_key={b=}&scram_server_key={c==}",
           "postgres://me@host:5432/db?password={a@b:c/d?e#f}&queue=q",
           "postgres://me:{pw}@[::1]:5432,b/db?queue=a@b:c&password={pw}",
           "POSTGRES://host:5432/db?user=me@corp&queue=a:b",
           "postgres://host/db?password=&queue=q&passfile=/etc/pass&sslkey=my.key",
           // These are malformed.
           "postgres://host/db?password={a&b&!=c}&queue=q",
           "postgres://host:{5432?password=a@b}&queue=q",
           "postgres://me:{a/b?c=d}@host/db?queue=q",
           "postgres://me:{a@b/c}@host/db?queue=a@b",
           "postgres:/host/db?queue=q?password={pw}",
           "amqp://me:{12/b?c=d}@host/",
           "host=db password ={ 'a b'}",
           "copy postgres://me:{one}@a/db?queue=q postgres://me:{two}@b/db?queue=q",
       }) {
    std::string typed;
    std::string logged;
    std::string listed;
    bool is_secret = false;
    for (const char each : marked) {
      if (each == '{' || each == '}') {
        is_secret = each == '{';
        logged += is_secret ? "***" : "";
      } else {
        typed += each;
        logged.append(is_secret ? 0 : 1, each);
        listed += is_secret ? '*' : each;
      }
    }
    EXPECT_EQ(cli::without_password(typed), logged);
    cli::hide_passwords(std::array{typed.data()});
    EXPECT_EQ(typed, listed);
  }
}

TEST(passwords, a_variable_that_holds_any_of_several_is_not_inherited) {
  ::setenv("AS_USER", "postgres://me:one@host/db", 1);
  ::setenv("AS_PARAMETER", "postgres://host/db?sslpassword=two&sslmode=require", 1);
  ::setenv("AS_OTHER", "postgres://you:three@host/two?password=four", 1);
  const std::vector<const char*> kept =
      cli::job_command(
          {"true"}, cli::delimited_passwords_in("postgres://me:one@host?queue=a@b&sslpassword=two"))
          .inherited_variables();
  std::vector<std::string> ours(kept.begin(), kept.end());
  std::erase_if(ours, [](const std::string& each) { return !each.starts_with("AS_"); });
  EXPECT_THAT(ours, ElementsAre(::testing::StartsWith("AS_OTHER=")));
}

}  // namespace
}  // namespace millrace::test
