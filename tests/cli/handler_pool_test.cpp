#include <thread>

#include "handlers/persistent_executor.hpp"
#include "shell.hpp"

namespace millrace::test {
namespace {

using handler_lifetime = shell;

// In a process of its own, as the launcher takes this one over.
TEST_F(handler_lifetime, a_handler_outlives_the_thread_that_asked_for_it) {
  write_job(R"(while read -r; do echo "{\"result\":\"retry\",\"reason\":\"$$\"}"; done)");
  const auto has_one_handler = [&] {
    std::string name = "the name of a test program";
    char* const arguments[] = {name.data()};
    const cli::job_command command({path("job")}, {});
    cli::launcher starter(1, arguments);
    cli::console_writer console;
    const cli::staged_stop stop({});
    cli::persistent_executor executor(command, starter, console, {}, {}, stop);
    std::string first;
    std::thread([&] { first = executor.execute({}, {}).reason; }).join();
    return std::stoi(first) > 0 && executor.execute({}, {}).reason == first;
  };
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT(std::_Exit(has_one_handler() ? 0 : 1), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace millrace::test
