#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include <millrace/queue.hpp>

namespace millrace::test {

using queue_opener = std::function<std::unique_ptr<queue>(std::string_view, const queue_options&)>;

/// The main function of a consumer in a process of its own, for tests and benchmarks to signal and
/// kill. Its arguments are ADDRESS THREADS QUEUE_CAPACITY MAX_ATTEMPTS UNTIL_EMPTY BACKOFF_MS.
///
/// It prints "start BODY" and "done BODY" around each job. A body's first word says what to do:
///
///     abort   end the process         hold    wait for SIGUSR1
///     nap     sleep for 2 ms          fork    leave a child behind, and hold
///     quiet   print nothing           relay   push the rest of the body
///
/// Two kinds of job print times instead, in nanoseconds of the steady clock, which processes share:
///
///     stamp     "at TIME"
///     trace N   "began N TIME", and 5 ms later "finished N TIME"; or "failed N TIME", as it throws
///               on the first attempt at every seventh N
///
/// SIGTERM stops it, and it prints "stopping". Its last line is "peak" and its peak memory in KiB.
int worker_main(int argc, char** argv, const queue_opener& open);

}  // namespace millrace::test
