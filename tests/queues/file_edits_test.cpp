// Rows that somebody has changed by hand. None hangs a worker, or keeps it from the other messages.

#include "queues/queue_file.hpp"

namespace millrace::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

using an_edited_queue_file = a_queue_file;

TEST_F(an_edited_queue_file, skips_any_number_of_deleted_messages_and_says_so) {
  std::vector<std::string> log;
  const auto jobs = open_queue(path, {.log = [&](auto line) { log.emplace_back(line); }});
  push_numbered(*jobs, "job", 10'000);
  raw().run_script("DELETE FROM messages WHERE id NOT IN (1, 9999)");
  drain(*jobs, seen.recorder(), {}, places(1));
  EXPECT_THAT(seen.bodies(), ElementsAre("job 0", "job 9998"));
  EXPECT_THAT(log,
              ElementsAre(HasSubstr("skipped 9997 messages"), HasSubstr("skipped 1 message ")));
  EXPECT_EQ(jobs->counts(), (queue_counts{0, 0, 0, 0}));
}

TEST_F(an_edited_queue_file, drains_past_a_row_without_a_message_in_any_state) {
  const auto jobs = open_queue(path);
  raw().run_script(
      "INSERT INTO ready VALUES (1, 1, 0);"  // The next push gets this id.
      "INSERT INTO in_flight VALUES (7, 1, 0, 12345, 0);"
      "INSERT INTO delayed VALUES (8, 1, 0, 1 << 62);"
      "INSERT INTO dead VALUES (9, 1, 'why')");
  jobs->push("job");
  drain(*jobs, seen.recorder());
  EXPECT_THAT(seen.bodies(), ElementsAre("job"));
  EXPECT_THAT(dead_letters(*jobs), testing::IsEmpty());
  EXPECT_EQ(jobs->purge_dead(), 1);
}

TEST_F(an_edited_queue_file, drains_though_a_message_is_deleted_while_it_runs) {
  const auto jobs = open_queue(path);
  jobs->push("job");
  const consumer_stats stats = drain(*jobs, [&](const message&) {
    raw().run_script("DELETE FROM messages");
    throw std::runtime_error("again");
  });
  EXPECT_EQ(stats.retried, 1);
}

TEST_F(an_edited_queue_file, drains_though_a_message_is_in_every_state_at_once) {
  const auto jobs = open_queue(path);
  jobs->push("job");
  const auto copy_to_every_state = [&] {
    raw().run_script(
        "REPLACE INTO ready VALUES (1, 1, 0); REPLACE INTO in_flight VALUES (1, 1, 0, 12345, 0);"
        "REPLACE INTO delayed VALUES (1, 1, 0, 0); REPLACE INTO dead VALUES (1, 1, 'old')");
  };
  copy_to_every_state();
  drain(*jobs, [](const message&) { throw give_up("new"); });
  EXPECT_EQ(dead_letters(*jobs).at(0).reason, "new");
  copy_to_every_state();
  EXPECT_EQ(jobs->retry_dead(), 1);
  EXPECT_EQ(drain(*jobs, seen.recorder()).done, 1);
}

TEST_F(an_edited_queue_file, frees_the_key_and_unique_value_of_a_message_that_was_deleted) {
  for (const char* deletion : {"DELETE FROM messages", "DELETE FROM messages; DELETE FROM ready"}) {
    const auto jobs = open_queue(path);
    jobs->push({.body = "first", .key = "k", .unique = "u"});
    jobs->push({.body = "second", .key = "k"});
    raw().run_script(deletion);
    EXPECT_TRUE(jobs->push({.body = "again", .key = "k", .unique = "u"}));
    EXPECT_EQ(drain(*jobs, seen.recorder()).done, 1);
  }
  EXPECT_THAT(seen.bodies(), ElementsAre("again", "again"));
}

TEST_F(an_edited_queue_file, recovers_messages_from_workers_that_cannot_exist) {
  const auto jobs = open_queue(path);
  push_numbered(*jobs, "job", 3);
  raw().run_script(
      "DELETE FROM ready;"
      "INSERT INTO in_flight VALUES (1, 1, 0, 0, 0), (2, 1, 0, -5, 0), (3, 1, 0, 'me', 0)");
  EXPECT_EQ(drain(*jobs, seen.recorder()).done, 3);
}

TEST_F(an_edited_queue_file, measures_texts_and_headers_in_bytes_against_their_limits) {
  const auto jobs = open_queue(path, {.max_message_size = 4});
  raw().run_script(
      "INSERT INTO messages VALUES (1, '', 'äöü'), (2, zeroblob(2 << 20), 'a'), (3, '', 'äö');"
      "INSERT INTO ready SELECT id, 1, 0 FROM messages");
  drain(*jobs, seen.recorder());
  EXPECT_THAT(seen.bodies(), ElementsAre("äö"));
  EXPECT_THAT(dead_letters(*jobs).at(0).reason, HasSubstr("too large: 6 bytes"));
  EXPECT_THAT(dead_letters(*jobs).at(1).reason, HasSubstr("headers are too large"));
}

}  // namespace
}  // namespace millrace::test
