// What becomes of an AMQP message's headers and properties as it is copied from queue to queue.

#include <array>
#include <chrono>
#include <map>
#include <span>

#include "brokers/rabbitmq_fixture.hpp"
#include "queues/contract/running_consumer.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;
using detail::amqp::bytes;
using detail::amqp::number_field;
using detail::amqp::table;
using detail::amqp::text_field;
using detail::amqp::view;
using testing::Each;
using testing::ElementsAre;

amqp_basic_properties_t with_headers(std::span<amqp_table_entry_t> headers) {
  amqp_basic_properties_t properties{};
  properties._flags = AMQP_BASIC_HEADERS_FLAG;
  properties.headers = table(headers);
  return properties;
}

TEST_F(rabbitmq, properties_and_typed_headers_survive_a_delay_a_dead_letter_and_its_revival) {
  const auto jobs = open();
  std::array inner{number_field("depth", 2)};
  std::array<amqp_table_entry_t, 5> headers{{
      number_field("count", -7),
      {bytes("ratio"), {.kind = AMQP_FIELD_KIND_F64, .value = {.f64 = 0.25}}},
      {bytes("price"), {.kind = AMQP_FIELD_KIND_DECIMAL, .value = {.decimal = {3, 50}}}},
      {bytes("rush"), {.kind = AMQP_FIELD_KIND_BOOLEAN, .value = {.boolean = 1}}},
      {bytes("nested"), {.kind = AMQP_FIELD_KIND_TABLE, .value = {.table = table(inner)}}},
  }};
  amqp_basic_properties_t sent{};
  sent._flags = AMQP_BASIC_HEADERS_FLAG | AMQP_BASIC_CONTENT_TYPE_FLAG | AMQP_BASIC_REPLY_TO_FLAG |
                AMQP_BASIC_MESSAGE_ID_FLAG | AMQP_BASIC_PRIORITY_FLAG | AMQP_BASIC_EXPIRATION_FLAG;
  sent.headers = table(headers);
  sent.content_type = bytes("text/csv");
  sent.reply_to = bytes("answers");
  sent.message_id = bytes("order-17");
  sent.priority = 3;
  sent.expiration = bytes("600000");
  other_client.publish(name, "parcel", sent);

  journal seen;
  const auto fail = [&](const message& next) {
    seen.add(next);
    always_fail(next);
  };
  drain(*jobs, fail, {.max_attempts = 2, .backoff = 10ms});
  seen.add(dead_letters(*jobs).at(0).content);
  const header_map as_text{{"count", "-7"},   {"ratio", "0.25"},       {"price", "0.050"},
                           {"rush", "true"},  {"reply-to", "answers"}, {"content-type", "text/csv"},
                           {"priority", "3"}, {"expiration", "600000"}};
  EXPECT_THAT(seen.attempts(), ElementsAre(1, 2, 2));
  EXPECT_THAT(seen.messages(), Each(testing::Field(&message::headers, as_text)));
  EXPECT_THAT(seen.messages(), Each(testing::Field(&message::id, "order-17")));

  EXPECT_EQ(jobs->retry_dead(), 1);
  EXPECT_TRUE(other_client.take(name, [&](const amqp_message_t& taken) {
    const amqp_basic_properties_t& kept = taken.properties;
    EXPECT_EQ(kept._flags, sent._flags | AMQP_BASIC_DELIVERY_MODE_FLAG);
    EXPECT_EQ(kept.delivery_mode, AMQP_DELIVERY_PERSISTENT);
    EXPECT_EQ(view(kept.expiration), "600000");
    std::map<std::string_view, amqp_field_value_t> fields;
    for (int i = 0; i < kept.headers.num_entries; ++i) {
      fields.emplace(view(kept.headers.entries[i].key), kept.headers.entries[i].value);
    }
    for (const amqp_table_entry_t& original : headers) {
      EXPECT_EQ(fields.at(view(original.key)).kind, original.value.kind);
    }
    EXPECT_EQ(fields.at("nested").value.table.entries[0].value.value.i64, 2);
  }));
}

TEST_F(own_rabbitmq, a_copy_is_not_routed_expired_or_refused_for_what_the_original_asked) {
  const std::string bystander = name + "-bystander";
  const std::string sender = name + "-sender";
  const std::string quoted = "<<\"" + sender + "\">>";
  const std::string users = "rabbit_auth_backend_internal:";
  own.evaluate(users + "add_user(" + quoted + R"(, <<"pw">>, <<"test">>), )" + users +
               "set_permissions(" + quoted +
               R"(, <<"/">>, <<".*">>, <<".*">>, <<".*">>, <<"test">>))");
  other_client.declare(bystander);
  const auto jobs = open();
  std::array also{text_field("", bystander).value};
  std::array<amqp_table_entry_t, 1> headers{
      {{bytes("CC"), {.kind = AMQP_FIELD_KIND_ARRAY, .value = {.array = {1, also.data()}}}}}};
  amqp_basic_properties_t sent{};
  sent._flags = AMQP_BASIC_HEADERS_FLAG | AMQP_BASIC_USER_ID_FLAG | AMQP_BASIC_EXPIRATION_FLAG;
  sent.headers = table(headers);
  sent.user_id = bytes(sender);
  sent.expiration = bytes("600000");
  bare_amqp(server, sender, "pw").publish(name, "job", sent);

  EXPECT_EQ(drain(*jobs, always_fail, {.max_attempts = 2, .backoff = 10ms}).dead, 1);
  EXPECT_EQ(dead_letters(*jobs).at(0).content.headers.at("user-id"), sender);
  EXPECT_TRUE(other_client.take(name + ".dead", [](const amqp_message_t& letter) {
    EXPECT_EQ(letter.properties._flags & AMQP_BASIC_EXPIRATION_FLAG, 0);
  }));
  EXPECT_EQ(open_queue(server.address(bystander))->counts().ready, 1);
}

TEST_F(rabbitmq, a_pushed_header_stays_text_whatever_its_name) {
  const header_map headers{{"CC", "boss"}, {"x-death", "none"}, {"type", std::string(300, 't')}};
  const auto jobs = open();
  jobs->push("job", headers);
  drain(*jobs, always_fail, {.max_attempts = 2, .backoff = 10ms});
  EXPECT_EQ(dead_letters(*jobs).at(0).content.headers, headers);
}

TEST_F(rabbitmq, a_batch_with_headers_that_amqp_cannot_carry_is_refused_whole) {
  const auto jobs = open();
  for (const header_map& headers :
       {header_map{{std::string(256, 'n'), ""}}, header_map{{"big", std::string(200'000, 'v')}}}) {
    const std::vector<message> batch{{.body = "fine"}, {.headers = headers}};
    EXPECT_THAT([&] { jobs->push_all(batch); }, throws_naming("limit"));
  }
  EXPECT_EQ(jobs->counts().ready, 0);
}

TEST_F(rabbitmq, a_message_whose_headers_fill_a_frame_is_retried_kept_and_revived_like_any_other) {
  const auto jobs = open();
  const std::string bulk(AMQP_DEFAULT_FRAME_SIZE - 50, 'v');
  std::array headers{text_field("bulk", bulk)};
  other_client.publish(name, "job", with_headers(headers));

  journal seen;
  const auto fail = [&](const message& next) {
    seen.add(next);
    always_fail(next);
  };
  EXPECT_EQ(drain(*jobs, fail, {.max_attempts = 2, .backoff = 10ms}).dead, 1);
  EXPECT_EQ(jobs->retry_dead(), 1);
  drain(*jobs, seen.recorder());
  EXPECT_THAT(seen.attempts(), ElementsAre(1, 2, 1));
  for (const message& each : seen.messages()) {
    EXPECT_EQ(each.body, "job");
    EXPECT_TRUE(each.headers == (header_map{{"bulk", bulk}}));
  }
}

TEST_F(rabbitmq, a_message_that_only_claims_to_be_packed_keeps_its_body) {
  const auto jobs = open();
  for (const int size : {-1, 0, 3, 4}) {
    std::array headers{number_field("millrace_packed", size)};
    other_client.publish(name, "job", with_headers(headers));
  }
  journal seen;
  drain(*jobs, seen.recorder());
  EXPECT_THAT(seen.bodies(), ElementsAre("job", "job", "job", "job"));
}

}  // namespace
}  // namespace millrace::test
