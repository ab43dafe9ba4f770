#include "queues/queue_file.hpp"
#include "support/paths.hpp"

namespace millrace::test {
namespace {

TEST_F(a_queue_file, is_filled_and_worked_through_by_the_example) {
  process example({build_path("bin/consume"), path});
  EXPECT_EQ(example.wait(), 0) << example.errors();
  for (const char* line : {"shipped kettle on attempt 1\n", "shipped teapot on attempt 2\n",
                           "gave up on unicorn: we do not stock that\n"}) {
    EXPECT_THAT(example.output(), testing::HasSubstr(line));
  }
  EXPECT_EQ(open_queue(path)->counts(), (queue_counts{0, 0, 0, 1}));
}

}  // namespace
}  // namespace millrace::test
