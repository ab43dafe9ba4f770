#include "queues/rig/worker.hpp"

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>

#include <sys/resource.h>
#include <unistd.h>

#include <millrace/consumer.hpp>

namespace millrace::test {
namespace {

using namespace std::chrono_literals;

/// One unbuffered write, so that a kill can't lose the line or cut it short.
void say(std::string line) {
  line += '\n';
  if (::write(STDOUT_FILENO, line.data(), line.size()) != std::ssize(line)) {
    std::_Exit(3);
  }
}

void leave_child() {
  const pid_t child = ::fork();
  if (child == 0) {
    // Long enough to outlast any wait of a test, which kills it sooner.
    ::sleep(120);
    ::_exit(0);
  }
  say("child " + std::to_string(child));
}

std::string time_now() {
  return std::to_string(std::chrono::steady_clock::now().time_since_epoch() / 1ns);
}

void trace(const std::string& number, unsigned attempt) {
  say("began " + number + ' ' + time_now());
  std::this_thread::sleep_for(5ms);
  const bool fails = attempt == 1 && std::stoul(number) % 7 == 0;
  say((fails ? "failed " : "finished ") + number + ' ' + time_now());
  if (fails) {
    throw std::runtime_error("once more");
  }
}

void work(const message& job, queue& source, const std::stop_token& released) {
  const std::string& body = job.body;
  if (body.starts_with("quiet")) {
    return;
  }
  if (body.starts_with("stamp")) {
    return say("at " + time_now());
  }
  if (body.starts_with("trace ")) {
    return trace(body.substr(body.find(' ') + 1), job.attempt);
  }
  say("start " + body);
  if (body.starts_with("abort")) {
    std::abort();
  }
  if (body.starts_with("nap")) {
    std::this_thread::sleep_for(2ms);
  }
  if (body.starts_with("relay ")) {
    source.push(body.substr(body.find(' ') + 1));
  }
  if (body.starts_with("fork")) {
    leave_child();
  }
  if (body.starts_with("hold") || body.starts_with("fork")) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait(lock, released, [] { return false; });
  }
  say("done " + body);
}

// getrusage would count the memory of the process that spawned this one.
std::string peak_memory() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") {
  }
  status >> word;
  return word;
}

}  // namespace

int worker_main(int argc, char** argv, const queue_opener& open) try {
  if (argc != 7) {
    throw std::invalid_argument("expected six arguments");
  }
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int each : {SIGTERM, SIGUSR1, SIGUSR2}) {
    sigaddset(&signals, each);
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  const auto source = open(argv[1], {});
  thread_pool pool({.max_threads = std::stoul(argv[2]), .queue_capacity = std::stoul(argv[3])});
  std::stop_source release;
  consumer worker(pool, *source,
                  [&](const message& next) { work(next, *source, release.get_token()); },
                  {.max_attempts = static_cast<unsigned>(std::stoul(argv[4])),
                   .backoff = std::chrono::milliseconds(std::stoi(argv[6])),
                   .grace = interval::forever(),
                   .until_empty = std::stoi(argv[5]) != 0});

  const std::jthread listener([&](const std::stop_token& finished) {
    const std::stop_callback wake(finished, [] { ::kill(::getpid(), SIGUSR2); });
    for (int number = 0; sigwait(&signals, &number) == 0 && number != SIGUSR2;) {
      if (number == SIGUSR1) {
        release.request_stop();
      } else {
        worker.stop();
        say("stopping");
      }
    }
  });
  worker.run();
  say("peak " + peak_memory());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "queue_worker: %s\n", error.what());
  return 2;
}

}  // namespace millrace::test
