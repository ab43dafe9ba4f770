// The jobs of the soak's `millrace work --persistent`.
//
//   soak_handler TRACE WORKER

#include <chrono>
#include <csignal>
#include <cstdint>
#include <iostream>
#include <string>

#include "soak/controls/job.hpp"

namespace millrace::test::soak {
namespace {

std::int64_t number_after(const std::string& label, const std::string& line) {
  return std::stoll(line.substr(line.find(label)).substr(label.size()));
}

std::string answer_for(event result) {
  switch (result) {
    case event::done:
      return R"({"result":"done"})";
    case event::failed:
      return R"({"result":"retry"})";
    case event::busy:
      return R"({"result":"busy","after":)" + std::to_string(busy_for / 1.0s) + '}';
    default:
      return R"({"result":"dead"})";
  }
}

void serve(const trace& log, std::int64_t worker) {
  // A cancel's SIGTERM is held back, so that the trace has the end of every job.
  sigset_t cancel;
  sigemptyset(&cancel);
  sigaddset(&cancel, SIGTERM);
  for (std::string line; std::getline(std::cin, line);) {
    ::pthread_sigmask(SIG_BLOCK, &cancel, nullptr);
    const job next(log, worker, number_after(R"("body":")", line),
                   number_after(R"("attempt":)", line));
    const event result = next.finish();
    ::pthread_sigmask(SIG_UNBLOCK, &cancel, nullptr);
    std::cout << answer_for(result) << '\n' << std::flush;
  }
}

}  // namespace
}  // namespace millrace::test::soak

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: soak_handler TRACE WORKER\n";
    return 2;
  }
  millrace::test::soak::serve(millrace::test::soak::trace(argv[1]), std::stoll(argv[2]));
}
