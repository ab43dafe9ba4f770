// The millrace command, with only the address changed.

#include <csignal>
#include <fstream>
#include <sstream>
#include <utility>

#include "brokers/fixture.hpp"
#include "support/paths.hpp"
#include "support/process.hpp"
#include "support/proxy.hpp"
#include "support/scratch_directory.hpp"

namespace millrace::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using testing::UnorderedElementsAre;

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    lines.push_back(line);
  }
  return lines;
}

class command : public each_broker {
 protected:
  struct result {
    int status = 0;
    std::string output;
    std::string errors;
  };

  /// Runs the command, and checks that the password appears in nothing it or its jobs print.
  result millrace(std::vector<std::string> arguments, const process_options& options = {}) const {
    arguments.insert(arguments.begin(), program);
    process child(std::move(arguments), options);
    result ended{.status = child.wait(), .output = child.output(), .errors = child.errors()};
    EXPECT_THAT(ended.output + ended.errors, Not(HasSubstr(server.password())));
    return ended;
  }

  void push(const std::string& lines) const {
    const result pushed = millrace({"push", address}, {.input = lines});
    EXPECT_EQ(pushed.status, 0) << pushed.errors;
  }

  testing::AssertionResult status_has(const std::string& json) const {
    std::string shown;
    const bool reached = eventually([&] {
      shown = millrace({"status", address, "--json"}).output;
      return shown.find(json) != std::string::npos;
    });
    return testing::AssertionResult(reached) << "the status is " << shown;
  }

  const std::string program = build_path("bin/millrace");
  const std::string address = server.address(name);
  const std::string without_password = server.address(name, {.password = ""});
  const scratch_directory scratch;
};

TEST_P(command, pushes_counts_and_works_until_the_queue_is_empty) {
  push("one\ntwo words\n$(three)\n");
  EXPECT_TRUE(status_has(R"("ready":3,)"));
  const result worked = millrace({"work", address, "--until-empty", "--", "echo", "{}"});
  EXPECT_EQ(worked.status, 0) << worked.errors;
  EXPECT_THAT(lines_of(worked.output), UnorderedElementsAre("one", "two words", "$(three)"));
  EXPECT_TRUE(status_has(R"("ready":0,)"));
}

TEST_P(command, warns_of_a_batch_on_a_queue_that_did_not_exist) {
  const std::vector<std::string> batch{"work", address, "--until-empty", "--quiet", "--", "true"};
  const result first = millrace(batch);
  EXPECT_EQ(first.status, 0) << first.errors;
  EXPECT_THAT(first.errors, HasSubstr("which did not exist"));
  push("job\n");
  EXPECT_EQ(millrace(batch).errors, "");
}

TEST_P(command, retries_then_lists_revives_and_purges_dead_letters) {
  push("bad\nworse\n");
  const std::vector<std::string> fail_twice{
      "work",
      address,
      "--until-empty",
      "--max-attempts=2",
      "--backoff=200ms",
      "--",
      "sh",
      "-c",
      R"sh(echo "$(cat) $MILLRACE_ATTEMPT"; echo out of paper >&2; exit 3)sh"};
  for (const char* const remedy : {"retry", "purge"}) {
    const result worked = millrace(fail_twice);
    EXPECT_EQ(worked.status, 1) << worked.errors;
    EXPECT_THAT(lines_of(worked.output),
                UnorderedElementsAre("bad 1", "bad 2", "worse 1", "worse 2"));
    EXPECT_TRUE(status_has(R"("dead":2})"));
    EXPECT_THAT(millrace({"dead", "list", address}).output,
                AllOf(HasSubstr("bad"), HasSubstr("worse"), HasSubstr("out of paper")));
    EXPECT_THAT(millrace({"dead", remedy, address}).errors, HasSubstr("2 dead letters"));
    EXPECT_TRUE(status_has(R"("dead":0})"));
  }
  EXPECT_TRUE(status_has(R"("ready":0,)"));
}

TEST_P(command, leaves_the_backlog_with_the_broker_and_loses_nothing_to_a_kill) {
  push("1\n2\n3\n4\n5\n");
  process victim({program, "work", address, "--threads=2", "--", "sleep", "600"});
  EXPECT_TRUE(status_has(R"("ready":3,)"));
  victim.signal(SIGKILL);
  victim.wait();
  EXPECT_TRUE(status_has(R"("ready":5,)"));
  EXPECT_THAT(lines_of(millrace({"work", address, "--until-empty", "--", "echo", "{}"}).output),
              UnorderedElementsAre("1", "2", "3", "4", "5"));
}

TEST_P(command, stops_on_sigterm_while_the_broker_is_silent) {
  push("job\n");
  proxy link(server.port());
  process worker({program, "work",
                  server.address(name, {.port = link.port(), .query = "heartbeat=1"}), "--", "echo",
                  "{}"});
  EXPECT_TRUE(eventually([&] { return worker.output() == "job\n"; }));
  link.freeze();
  worker.signal(SIGTERM);
  EXPECT_EQ(worker.wait(timeout), 0) << worker.errors();
  EXPECT_THAT(worker.errors(), Not(HasSubstr(server.password())));
}

TEST_P(command, takes_the_password_from_anywhere_and_keeps_it_from_jobs) {
  const std::string file = scratch / "password";
  std::ofstream(file) << server.password() << "\r\n";
  const std::vector<std::pair<std::vector<std::string>, process_options>> ways{
      {{address}, {}},
      {{without_password}, {.environment = {"MILLRACE_PASSWORD=" + server.password()}}},
      {{without_password, "--password-file", file}, {}}};
  for (auto [arguments, options] : ways) {
    push("job\n");
    arguments.insert(arguments.begin(), "work");
    arguments.insert(arguments.end(), {"--until-empty", "--", "env"});
    const result worked = millrace(arguments, options);
    EXPECT_EQ(worked.status, 0) << worked.errors;
    EXPECT_THAT(worked.output, HasSubstr("MILLRACE_ATTEMPT=1"));
  }
}

TEST_P(command, a_wrong_password_is_a_set_up_error_that_does_not_show_it) {
  const result refused = millrace({"work", without_password, "--", "true"},
                                  {.environment = {"MILLRACE_PASSWORD=not-the-secret"}});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.errors, AllOf(HasSubstr("login"), Not(HasSubstr("not-the-secret"))));
}

TEST_P(command, uses_tls_with_a_named_authority_or_the_systems) {
  const std::string secure = server.address(name, {.tls = true, .host = "localhost"});
  const result refused = millrace({"push", secure}, {.input = "job\n"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.errors, HasSubstr("certificate"));

  EXPECT_EQ(millrace({"push", secure, "--ca-file", server.ca_file()}, {.input = "job\n"}).status,
            0);
  const result worked = millrace({"work", secure, "--until-empty", "--", "echo", "{}"},
                                 {.environment = {"SSL_CERT_FILE=" + server.ca_file().string()}});
  EXPECT_EQ(worked.output, "job\n") << worked.errors;
}

INSTANTIATE_TEST_SUITE_P(on, command, testing::ValuesIn(built_brokers()), broker_name);

}  // namespace
}  // namespace millrace::test
