#include "shell.hpp"

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

using pushing_controls = shell;

TEST_F(pushing_controls, every_line_gets_the_key_and_the_priority) {
  ASSERT_EQ(run("seq 2 | millrace push q --key '[a,b]' --priority -5").status, 0);
  for (const char* id : {"1", "2"}) {
    EXPECT_EQ(info_of(id).content.key, "[a,b]");
    EXPECT_EQ(info_of(id).content.priority, -5);
  }
}

TEST_F(pushing_controls, a_higher_priority_runs_first) {
  EXPECT_EQ(run("echo low | millrace push q --priority=-1; echo plain | millrace push q; "
                "echo high | millrace push q --priority 1; "
                "millrace work q --threads 1 --until-empty -- echo {}")
                .out,
            "high\nplain\nlow\n");
}

TEST_F(pushing_controls, a_delay_counts_from_the_push_of_each_line) {
  given({});
  process pusher = start("{ echo a; await go; echo b; } | millrace push q --delay 2d");
  ASSERT_TRUE(eventually([&] { return counts().delayed == 1U; }));
  const auto between = info_of("1").due.value() - 48h + 300ms;
  ASSERT_TRUE(eventually([&] { return std::chrono::system_clock::now() > between + 10ms; }));
  std::ofstream(path("go")).close();
  ASSERT_EQ(pusher.wait(), 0);
  EXPECT_GE(info_of("2").due.value(), between + 48h);
  EXPECT_LE(info_of("2").due.value(), std::chrono::system_clock::now() + 48h + 1s);
}

TEST_F(pushing_controls, a_message_waits_for_its_date_unless_that_is_past) {
  ASSERT_EQ(run("echo a | TZ=EST5 millrace push q --at '2099-03-01 09:30' && "
                "echo b | millrace push q --at 2001-01-01 && "
                "echo c | millrace push q --at 0001-01-01")
                .status,
            0);
  EXPECT_EQ(std::chrono::round<std::chrono::seconds>(info_of("1").due.value()),
            std::chrono::sys_days(2099y / 3 / 1) + 14h + 30min);
  EXPECT_THAT(take_bodies(), ElementsAre("b", "c"));
}

TEST_F(pushing_controls, a_duplicate_is_counted_and_is_no_error) {
  EXPECT_EQ(run("millrace push q --unique u", "a\n\n").err, "millrace: pushed 1 message\n");
  const shell_result again = run("millrace push q --unique u", "b\n");
  EXPECT_EQ(again.status, 0);
  EXPECT_THAT(again.err, HasSubstr("pushed 0 messages; left out 1 duplicate"));
  EXPECT_THAT(take_bodies(), ElementsAre("a"));
}

TEST_F(pushing_controls, a_unique_value_for_several_lines_pushes_none) {
  EXPECT_THAT(refusal("millrace push q --unique u", "a\n\nb\n"),
              AllOf(HasSubstr("--unique"), HasSubstr("line 3"), HasSubstr("pushed 0 messages")));
  // The second line comes several reads after the first.
  EXPECT_THAT(refusal("millrace push q --unique u", "a" + std::string(500'000, '\n') + "b"),
              HasSubstr("line 500001"));
  EXPECT_EQ(counts(), empty_queue);
  EXPECT_EQ(run("millrace push q --unique u --whole", "a\nb\n").status, 0);
  EXPECT_THAT(take_bodies(), ElementsAre("a\nb\n"));
}

TEST_F(pushing_controls, a_bad_value_is_refused_before_the_file_is_created) {
  const std::string too_long(max_key_size + 1, 'x');
  for (const std::string& arguments :
       {"--key ''"s, "--key= --null"s, "--unique ''"s, "--unique="s, "--key " + too_long,
        "--unique " + too_long, "--priority high"s, "--priority 1.5"s, "--priority 2147483648"s,
        "--delay -1s"s, "--delay ''"s, "--delay 999999d"s, "--at 2030-02-30"s, "--at 9999-01-01"s,
        "--at 2030-01-01 --delay 1s"s}) {
    EXPECT_THAT(refusal("millrace push q " + arguments, "a\n"),
                HasSubstr(arguments.substr(0, arguments.find_first_of(" ="))));
  }
  EXPECT_FALSE(exists("q"));
  const std::string longest(max_key_size, 'x');
  EXPECT_EQ(run("millrace push q --key " + longest + " --unique " + longest, "a\n").status, 0);
}

TEST_F(pushing_controls, what_a_broker_lacks_is_refused_before_it_is_reached) {
  // With no host, these addresses lead nowhere.
  EXPECT_THAT(refusal("millrace push stomp:// --unique u"),
              HasSubstr("ActiveMQ can't honour a unique value; a queue file can"));
  EXPECT_THAT(refusal("millrace push amqp:// --key k"), HasSubstr("RabbitMQ can't honour a key"));
}

}  // namespace
}  // namespace millrace::test
