// The rig's own promise: a broker does not outlive the test that started it.

#include <csignal>
#include <filesystem>

#include "brokers/fixture.hpp"
#include "support/paths.hpp"
#include "support/process.hpp"
#include "support/scratch_directory.hpp"

namespace millrace::test {
namespace {

class a_broker : public testing::TestWithParam<broker_kind> {};

TEST_P(a_broker, is_removed_when_the_process_that_created_it_is_killed) {
  const scratch_directory home;
  const std::string directory = home / "broker";
  process owner({"sh", "-c", R"("$0" create "$1" "$2" && cat "$2/server.pid" && exec sleep 180)",
                 source_path("tests/brokers/scripts/broker"), name_of(GetParam()), directory});
  ASSERT_TRUE(eventually([&] { return !owner.output().empty() || !owner.running(); },
                         std::chrono::seconds(170)));
  ASSERT_TRUE(owner.running()) << owner.errors();
  // Unlike the rest of its entry, this is gone as soon as the process has ended, reaped or not.
  const std::string program = "/proc/" + std::to_string(std::stoi(owner.output())) + "/exe";
  ASSERT_TRUE(std::filesystem::exists(program));

  owner.signal(SIGKILL);
  owner.wait();
  EXPECT_TRUE(eventually([&] { return !std::filesystem::exists(directory); }));
  EXPECT_FALSE(std::filesystem::exists(program));
}

INSTANTIATE_TEST_SUITE_P(on, a_broker, testing::ValuesIn(built_brokers()), broker_name);

}  // namespace
}  // namespace millrace::test
