// A stored database of each released schema.

#include <fstream>
#include <sstream>
#include <string>
#include <tuple>
#include <vector>

#include "postgres/queue_fixture.hpp"
#include "queues/statistics.hpp"
#include "support/paths.hpp"

namespace millrace::test {
namespace {

class a_stored_database : public testing::Test {
 protected:
  std::unique_ptr<queue> restore(int version) {
    std::ostringstream dump;
    dump << std::ifstream(source_path("tests/postgres/schema-" + std::to_string(version) + ".sql"))
                .rdbuf();
    sql_session(database_.address()).run(dump.str());
    return open_queue(database_.address() + "?queue=orders", {.create = false});
  }

 private:
  const fresh_database database_;
};

TEST_F(a_stored_database, of_schema_1_opens_with_its_messages_settings_and_totals) {
  using enum message_state;
  using testing::FieldsAre;
  const auto jobs = restore(1);
  queue_admin& admin = jobs->admin();
  std::vector<std::tuple<std::string, message_state, unsigned, std::string>> found;
  admin.list({}, [&](const message_info& each) {
    found.emplace_back(each.content.body, each.state, each.content.attempt, each.last_error);
  });
  EXPECT_THAT(found, testing::ElementsAre(FieldsAre("dead", dead, 1, "gave up"),
                                          FieldsAre("delayed", delayed, 2, "try later"),
                                          FieldsAre("in flight", ready, 2, "its worker died"),
                                          FieldsAre("first of its key", ready, 1, ""),
                                          FieldsAre("blocked", ready, 1, ""),
                                          FieldsAre("urgent", ready, 1, ""),
                                          FieldsAre("scheduled", delayed, 1, ""),
                                          FieldsAre("just arrived", ready, 1, "")));
  EXPECT_TRUE(admin.show("6").waits_for_key);
  const message urgent = admin.show("7").content;
  EXPECT_EQ(urgent.priority, 5);
  EXPECT_EQ(urgent.unique, "u");
  EXPECT_EQ(urgent.headers, (header_map{{"city", "Oslo"}}));

  const queue_status status = admin.status();
  EXPECT_EQ(status.counts, (queue_counts{.ready = 5, .in_flight = 0, .delayed = 2, .dead = 1}));
  EXPECT_TRUE(status.paused);
  EXPECT_EQ(status.limits.concurrency, 3);
  EXPECT_EQ(detail::statistics_of(admin)->activity().totals,
            (detail::settlement_totals{.done = 1, .failed = 2}));
}

TEST_F(a_stored_database, of_schema_1_takes_pushes_and_delivers_every_message_once) {
  const auto jobs = restore(1);
  jobs->push({.body = "new", .key = "k"});
  jobs->admin().retry_dead({"2"});
  jobs->admin().promote({"3", "8"});
  jobs->admin().resume();
  std::vector<std::string> bodies;
  drain(*jobs, [&](const message& each) { bodies.push_back(each.body); }, {}, places(1));
  EXPECT_THAT(bodies, testing::UnorderedElementsAre("dead", "delayed", "in flight",
                                                    "first of its key", "blocked", "urgent",
                                                    "scheduled", "just arrived", "new"));
}

}  // namespace
}  // namespace millrace::test
