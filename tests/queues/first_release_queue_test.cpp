// Code that was written before there were controls.

#include <array>
#include <chrono>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>

#include <millrace/queue.hpp>

namespace millrace::test {
namespace {

/// Overrides only what the first release had.
class first_release_queue final : public queue {
 public:
  void push_all(std::span<const message> batch) override {
    pushed.insert(pushed.end(), batch.begin(), batch.end());
  }
  queue_counts counts() override { return {.ready = pushed.size()}; }
  void list_dead(const std::function<void(const dead_letter&)>& /*visit*/) override {}
  std::uint64_t retry_dead() override { return 0; }
  std::uint64_t purge_dead() override { return 0; }
  std::unique_ptr<subscription> subscribe(std::size_t /*window*/,
                                          std::function<void()> /*wake*/) override {
    throw queue_error("this queue only takes pushes");
  }

  std::vector<message> pushed;
};

class a_first_release_queue : public testing::Test {
 protected:
  static auto is_unsupported(const std::string& what) {
    return testing::ThrowsMessage<unsupported_control>(
        testing::AllOf(testing::HasSubstr(what), testing::HasSubstr("a queue file")));
  }

  std::vector<std::string> bodies() const {
    std::vector<std::string> all;
    all.reserve(own.pushed.size());
    for (const message& each : own.pushed) {
      all.push_back(each.body);
    }
    return all;
  }

  first_release_queue own;
  queue& jobs = own;
};

TEST_F(a_first_release_queue, refuses_each_control_before_anything_is_pushed) {
  const std::vector<std::pair<message, std::string>> controls{
      {{.key = "k"}, "a key"},
      {{.priority = -1}, "a priority"},
      {{.delay = std::chrono::seconds(1)}, "a delay"},
      {{.at = std::chrono::system_clock::now()}, "a delay"},
      {{.unique = "u"}, "a unique value"}};
  for (const auto& control : controls) {
    const auto refused = is_unsupported(control.second);
    std::vector<message> batch{{.body = "plain"}, control.first};
    EXPECT_THAT([&] { jobs.push(control.first); }, refused);
    EXPECT_THAT([&] { own.push(control.first); }, refused);
    EXPECT_THAT([&] { jobs.push_all(batch); }, refused);
    EXPECT_THAT([&] { jobs.push_all(std::as_const(batch)); }, refused);
    EXPECT_THAT([&] { jobs.push_all(std::array{control.first}); }, refused);
    EXPECT_THAT([&] { jobs.push_controlled(batch); }, refused);
  }
  EXPECT_THAT(bodies(), testing::IsEmpty());
}

// g++ 12 ignores the designators, and finds that these lists could also make a std::string. So of
// the two overloads of push, the one for a message must win a tie: the other must be the template.
TEST_F(a_first_release_queue, never_takes_a_designated_list_for_a_body) {
  EXPECT_THAT([&] { jobs.push({.key = "k"}); }, is_unsupported("a key"));
  EXPECT_THAT([&] { jobs.push({.body = "text", .priority = 2}); }, is_unsupported("a priority"));
  EXPECT_THAT(bodies(), testing::IsEmpty());
}

TEST_F(a_first_release_queue, takes_messages_without_controls_by_every_call) {
  const std::vector<message> batch{{.body = "2"}, {.body = "3"}};
  EXPECT_TRUE(jobs.push(message{.body = "1"}));
  jobs.push_all(batch);
  jobs.push_all({batch.data(), 1});
  jobs.push_all({});
  EXPECT_EQ(jobs.push_controlled(batch), 2);
  EXPECT_THAT(bodies(), testing::ElementsAre("1", "2", "3", "2", "2", "3"));
}

TEST_F(a_first_release_queue, has_no_admin_and_says_which_queue_has) {
  EXPECT_THAT([&] { static_cast<void>(jobs.admin()); }, is_unsupported("can't show or steer"));
}

TEST_F(a_first_release_queue, still_takes_a_body_in_braces) {
  const std::string text = "pointer and size";
  jobs.push({"text"});
  jobs.push({});
  jobs.push({text.data(), 7});
  jobs.push({text.begin(), text.begin() + 5});
  jobs.push({text});
  jobs.push({'a', 'b'});
  jobs.push({"with"}, {{"city", "Oslo"}});
  EXPECT_THAT(bodies(), testing::ElementsAre("text", "", "pointer", "point", text, "ab", "with"));
  EXPECT_EQ(own.pushed.back().headers, (header_map{{"city", "Oslo"}}));
}

}  // namespace
}  // namespace millrace::test
