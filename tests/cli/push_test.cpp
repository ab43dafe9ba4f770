#include "shell.hpp"

namespace millrace::test {
namespace {

using pushing = shell;

TEST_F(pushing, adds_one_message_a_line_from_a_file_or_standard_input) {
  const shell_result result =
      run("echo one > list; millrace push q list; millrace push q; echo four | millrace push q -",
          "two\nthree\n");
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.out, "");
  EXPECT_THAT(result.err, HasSubstr("pushed 2 messages"));
  EXPECT_THAT(take_bodies(), ElementsAre("one", "two", "three", "four"));
}

TEST_F(pushing, a_list_as_people_save_it_gives_the_same_messages_as_a_clean_one) {
  for (const char* list : {"a b\r\n c \r\n", "\uFEFFa b\n c \n", "\n\na b\n \t\n\r\n c \n\n",
                           "a b\n c ", "a b\r c \r", "\uFEFFa b\r\n\uFEFF c \r\r\n"}) {
    EXPECT_EQ(run("millrace push q", list).status, 0);
    EXPECT_THAT(take_bodies(), ElementsAre("a b", " c ")) << ::testing::PrintToString(list);
  }
}

TEST_F(pushing, null_keeps_bytes_exact) {
  EXPECT_EQ(run("millrace push q --null", "\uFEFFa\r\n\0\0\xFF\xFE\0last\n"s).status, 0);
  EXPECT_THAT(take_bodies(), ElementsAre("\uFEFFa\r\n", "", "\xFF\xFE", "last\n"));
}

TEST_F(pushing, whole_makes_one_message_of_any_bytes) {
  const std::string body = "\xFF\xFE\0\r\n\n"s + std::string(200'000, 'x');
  EXPECT_EQ(run("millrace push q --whole && millrace push q --whole /dev/null", body).status, 0);
  EXPECT_TRUE(take_bodies() == (std::vector{body, ""s}));
}

TEST_F(pushing, wide_text_is_refused_by_name) {
  for (const std::string encoding : {"UTF-16", "UTF-16LE", "UTF-16BE", "UTF-32"}) {
    EXPECT_THAT(refusal("iconv -t " + encoding + " | millrace push q", "one\ntwo\n"),
                HasSubstr(encoding.substr(0, 6)));
  }
  EXPECT_EQ(counts(), empty_queue);
}

TEST_F(pushing, headers_go_on_every_message) {
  EXPECT_EQ(run("seq 2 | millrace push --header a=1=2 --header 'b=[x,y]' q").status, 0);
  const header_map expected{{"a", "1=2"}, {"b", "[x,y]"}};
  EXPECT_THAT(take_all(), ElementsAre(::testing::Field(&message::headers, expected),
                                      ::testing::Field(&message::headers, expected)));
}

TEST_F(pushing, endless_input_with_no_line_ending_is_refused_at_the_limit) {
  for (const std::string mode : {"", "--null", "--whole"}) {
    EXPECT_THAT(refusal("millrace push q " + mode + " < <(tr '\\0' x < /dev/zero)"),
                AllOf(HasSubstr("16777216 bytes"), HasSubstr("--max-message-size")));
  }
  EXPECT_EQ(counts(), empty_queue);
}

TEST_F(pushing, the_limit_can_be_raised) {
  EXPECT_EQ(run("head -c 17M /dev/zero | millrace push q --whole --max-message-size 17MiB").status,
            0);
  EXPECT_EQ(take_bodies().at(0).size(), 17U << 20U);
}

TEST_F(pushing, a_bad_line_is_named_and_exactly_those_before_it_are_pushed) {
  EXPECT_THAT(refusal("millrace push q --max-message-size 4", "1234\r\n\nabc\n12345\nx\n"),
              AllOf(HasSubstr("line 4 is longer"), HasSubstr("pushed 2 messages, through line 3")));
  EXPECT_THAT(take_bodies(), ElementsAre("1234", "abc"));
}

TEST_F(pushing, when_the_file_can_grow_no_more_it_says_exactly_how_much_went_in) {
  const std::string said = refusal("ulimit -f 2000; millrace push q < <(seq 1000000)");
  const std::string kept = std::to_string(counts().ready.value());
  EXPECT_THAT(said, HasSubstr("pushed " + kept + " messages, through line " + kept + "\n"));
  EXPECT_THAT(said, HasSubstr("File too large"));
}

TEST_F(pushing, a_log_that_was_deleted_is_saved_before_a_signal_ends_the_push) {
  given({});
  process pusher = start("exec millrace push q < <(seq 5; await end)");
  ASSERT_TRUE(eventually([&] { return counts().ready == 5U; }));
  run("rm q-wal");
  pusher.signal(SIGTERM);
  EXPECT_EQ(pusher.wait(), 128 + SIGTERM);
  EXPECT_THAT(pusher.errors(), HasSubstr("-wal file was deleted"));
  EXPECT_EQ(counts().ready, 5U);
  run("touch end");
}

TEST_F(pushing, a_batch_is_bounded_by_its_headers_too) {
  given({});
  process pusher = start(
      "ASAN_OPTIONS=quarantine_size_mb=1 exec millrace push q --no-sync "
      "--header a=$(printf %0100000d) < <(echo 0; await more; seq 500; await end)");
  ASSERT_TRUE(eventually([&] { return counts().ready == 1U; }));
  const std::size_t before = peak_memory(pusher);
  run("touch more");
  ASSERT_TRUE(eventually([&] { return counts().ready == 501U; }));
  EXPECT_LT(peak_memory(pusher) - before, 25'000'000U);  // Half of the headers.
  run("touch end");
  EXPECT_EQ(pusher.wait(), 0) << pusher.errors();
}

TEST_F(pushing, memory_does_not_grow_with_the_input) {
  given({});
  // AddressSanitizer would otherwise hold on to freed memory.
  process pusher = start(
      "ASAN_OPTIONS=quarantine_size_mb=1 "
      "exec millrace push q --no-sync < <(seq 30000; await more; seq 120000; await end)");
  ASSERT_TRUE(eventually([&] { return counts().ready == 30'000U; }));
  const std::size_t before = peak_memory(pusher);
  run("touch more");
  ASSERT_TRUE(eventually([&] { return counts().ready == 150'000U; }));
  EXPECT_LT(peak_memory(pusher) - before, 8'000'000U);
  run("touch end");
  EXPECT_EQ(pusher.wait(), 0);
}

TEST_F(pushing, an_interrupted_push_says_exactly_how_much_went_in) {
  given({});
  process pusher = start("exec millrace push q < <(yes)");
  ASSERT_TRUE(eventually([&] { return counts().ready > 0U; }));
  pusher.signal(SIGINT);
  EXPECT_EQ(pusher.wait(), 128 + SIGINT);
  EXPECT_THAT(pusher.errors(),
              HasSubstr("interrupted; pushed " + std::to_string(*counts().ready) + " messages"));
}

TEST_F(pushing, a_line_from_a_slow_pipe_is_not_held_back) {
  given({});
  process pusher = start("{ printf 'first\\nsec'; await go; echo ond; } | millrace push q");
  ASSERT_TRUE(eventually([&] { return counts().ready == 1U; }));
  run("touch go");
  EXPECT_EQ(pusher.wait(), 0);
  EXPECT_THAT(take_bodies(), ElementsAre("first", "second"));
}

TEST_F(pushing, input_that_cannot_be_read_is_named_and_no_queue_is_made) {
  EXPECT_THAT(refusal("millrace push q missing.txt"), HasSubstr("missing.txt: No such file"));
  EXPECT_THAT(refusal("millrace push q ."), HasSubstr("Is a directory"));
  EXPECT_FALSE(exists("q"));
  EXPECT_THAT(refusal("millrace push q <&-"), HasSubstr("can't read standard input"));
}

TEST_F(pushing, a_file_that_is_not_a_queue_is_left_as_it_was) {
  run("seq 1000 > list; cp list copy");
  for (const char* use :
       {"push list copy", "work list -- true", "status list", "dead purge list"}) {
    EXPECT_THAT(refusal("millrace "s + use), HasSubstr("not a millrace queue"));
  }
  EXPECT_EQ(file("list"), file("copy"));
}

TEST_F(pushing, a_queue_of_a_newer_format_is_left_as_it_was) {
  given({"a"});
  // SQLite keeps user_version in bytes 60 to 63.
  run("printf '\\x63' | dd of=q bs=1 seek=63 conv=notrunc");
  const std::string before = file("q");
  EXPECT_THAT(refusal("millrace push q", "b\n"), HasSubstr("newer"));
  EXPECT_TRUE(file("q") == before);
}

TEST_F(pushing, a_read_only_queue_is_named_as_such) {
  given({"a"});
  const std::string bound_by_modes = ::geteuid() == 0 ? "setpriv --bounding-set=-all " : "";
  EXPECT_THAT(
      refusal("chmod a-w q; " + bound_by_modes + "millrace push q; s=$?; chmod u+w q; exit $s",
              "b\n"),
      HasSubstr("read-only"));
  EXPECT_THAT(take_bodies(), ElementsAre("a"));
}

}  // namespace
}  // namespace millrace::test
