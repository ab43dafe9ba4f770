// Logins and TLS: what works, and that each refusal names its cause and not the password.

#include "brokers/fixture.hpp"
#include "queues/contract/running_consumer.hpp"
#include "support/proxy.hpp"
#include "support/scoped_variable.hpp"

namespace millrace::test {
namespace {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

class broker_access : public each_broker {
 protected:
  /// The text of the error that using the queue this way ends in.
  std::string refusal(const route& via, const queue_options& options = {}) const {
    try {
      open_queue(server.address(name, via), options)->push("refused");
    } catch (const queue_error& error) {
      EXPECT_THAT(error.what(), Not(HasSubstr(via.password.value_or(server.password()))));
      return error.what();
    }
    return "no error";
  }

  const route secure{.tls = true, .host = "localhost"};
  const queue_options trusting{.ca_file = server.ca_file()};
};

TEST_P(broker_access, tls_carries_messages_of_any_size_and_hides_the_password) {
  proxy tap(server.port("tls_port"));
  const auto jobs = open_queue(
      server.address(name, {.tls = true, .host = "localhost", .port = tap.port()}), trusting);
  const std::vector<std::string> bodies{"small", std::string(3'000'000, 'x'), "last"};
  for (const std::string& body : bodies) {
    jobs->push(body);
  }
  journal seen;
  drain(*jobs, seen.recorder(), {}, places(1, 2));
  EXPECT_TRUE(seen.bodies() == bodies);
  EXPECT_THAT(tap.transcripts(),
              AllOf(Not(testing::IsEmpty()), Each(Not(HasSubstr(server.password())))));
}

TEST_P(broker_access, a_password_in_the_options_replaces_the_one_in_the_address) {
  open_queue(server.address(name, {.password = "outdated"}), {.password = server.password()})
      ->push("job");
  EXPECT_TRUE(has_ready(1));
}

TEST_P(broker_access, a_wrong_password_is_named_and_not_shown) {
  EXPECT_THAT(refusal({.password = "not-the-secret"}), HasSubstr("login"));
}

TEST_P(broker_access, a_certificate_from_an_unknown_authority_is_refused) {
  const auto names_the_cause = AllOf(HasSubstr("certificate"), Not(HasSubstr("mismatch")));
  EXPECT_THAT(refusal(secure), names_the_cause);
  EXPECT_THAT(refusal(secure, {.ca_file = server.other_ca_file()}), names_the_cause);
}

TEST_P(broker_access, the_root_authority_alone_is_enough) {
  open_queue(server.address(name, secure), trusting)->push("job");
  EXPECT_TRUE(has_ready(1));
}

TEST_P(broker_access, the_intermediate_authority_alone_is_enough) {
  open_queue(server.address(name, secure), {.ca_file = server.intermediate_ca_file()})->push("job");
  EXPECT_TRUE(has_ready(1));
}

TEST_P(broker_access, another_intermediate_authority_of_the_same_root_is_not_enough) {
  EXPECT_THAT(refusal(secure, {.ca_file = server.sibling_ca_file()}),
              AllOf(HasSubstr("not trusted"), HasSubstr("issuer")));
}

TEST_P(broker_access, among_the_systems_authorities_only_a_root_is_enough) {
  const scoped_variable intermediate("SSL_CERT_FILE", server.intermediate_ca_file());
  EXPECT_THAT(refusal(secure), AllOf(HasSubstr("not trusted"), HasSubstr("issuer")));

  const scoped_variable root("SSL_CERT_FILE", server.ca_file());
  open(secure)->push("job");
  EXPECT_TRUE(has_ready(1));
}

TEST_P(broker_access, a_certificate_for_another_host_is_refused) {
  for (const auto& authority : {server.ca_file(), server.intermediate_ca_file()}) {
    EXPECT_THAT(refusal({.tls = true, .host = "127.0.0.1"}, {.ca_file = authority}),
                AllOf(HasSubstr("certificate"), HasSubstr("mismatch")))
        << authority;
  }
}

TEST_P(broker_access, a_missing_ca_file_is_named) {
  EXPECT_THAT(refusal(secure, {.ca_file = server.ca_file().replace_filename("absent.pem")}),
              HasSubstr("absent.pem"));
}

TEST_P(broker_access, tls_never_falls_back_to_plain_text) {
  proxy tap(server.port());
  EXPECT_THAT(refusal({.tls = true, .host = "localhost", .port = tap.port()}, trusting),
              HasSubstr("TLS"));
  EXPECT_THAT(tap.transcripts(), ElementsAre(Not(HasSubstr(server.password()))));
}

// A plain STOMP port takes some handshakes for the start of a frame, and waits for the rest.
TEST_P(broker_access, a_tls_handshake_that_gets_no_answer_is_named) {
  proxy silent(server.port());
  silent.freeze();
  EXPECT_THAT(refusal({.tls = true, .host = "localhost", .port = silent.port()}, trusting),
              HasSubstr("TLS handshake"));
}

TEST_P(broker_access, a_broker_that_hangs_up_at_once_is_named_by_host_and_port) {
  proxy broken(server.port());
  broken.cut();
  EXPECT_THAT(refusal({.port = broken.port()}),
              HasSubstr("127.0.0.1:" + std::to_string(broken.port())));
}

TEST_P(broker_access, a_header_that_would_pass_for_one_of_ours_is_refused) {
  EXPECT_THAT([&] { open()->push("job", {{"millrace_attempt", "9"}}); },
              testing::ThrowsMessage<queue_error>(HasSubstr("millrace_")));
}

INSTANTIATE_TEST_SUITE_P(on, broker_access, testing::ValuesIn(built_brokers()), broker_name);

}  // namespace
}  // namespace millrace::test
