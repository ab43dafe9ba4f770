// The consumer and the command against real brokers, beside the simplest clients there are.
//
//     bench_brokers [activemq | rabbitmq | window20 | window200 | spawn | scaling | memory]...
//
// Naming brokers or measures leaves the others out. It starts throwaway brokers, unless
// MILLRACE_BROKERS names a directory with running ones.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <fstream>
#include <iostream>
#include <list>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <millrace/consumer.hpp>

#include "brokers/rig/broker.hpp"
#include "brokers/rig/own_broker.hpp"
#include "support/figures.hpp"
#include "support/process.hpp"

#ifdef MILLRACE_WITH_ACTIVEMQ
#include "bare_stomp.hpp"
#endif
#ifdef MILLRACE_WITH_RABBITMQ
#include "brokers/rig/bare_amqp.hpp"
#endif

namespace millrace::bench {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;
using test::broker;
using test::broker_kind;
using test::process;

constexpr int rounds = 5;

/// A queue that lasts for one measure.
class backlog {
 public:
  explicit backlog(const broker& host) : server(host) {}
  backlog(const backlog&) = delete;
  backlog& operator=(const backlog&) = delete;
  ~backlog() { server.discard(name); }

  void add(std::size_t count, const std::string& body = std::string(100, 'x')) const {
    const std::vector<message> batch(1000, {.body = body});
    for (std::size_t added = 0; added < count; added += batch.size()) {
      jobs->push_all(std::span(batch).first(std::min(batch.size(), count - added)));
    }
  }

  std::uint64_t ready() const {
    const auto count = jobs->counts().ready;
    if (!count) {
      throw std::runtime_error("the broker does not say how many messages are ready");
    }
    return *count;
  }

  void await_ready_at_most(std::uint64_t count) const {
    for (const auto start = steady_clock::now(); ready() > count;) {
      if (seconds_since(start) > 60) {
        throw std::runtime_error("the workers make no progress");
      }
      std::this_thread::sleep_for(50ms);
    }
  }

  const broker& server;
  const std::string name = test::fresh_queue_name();
  const std::string address = server.address(name);
  const std::unique_ptr<queue> jobs = open_queue(address);
};

/// Messages a second, from before `consume` connects until it has hung up.
double rate_of(std::size_t count, const auto& consume) {
  const auto start = steady_clock::now();
  consume();
  return static_cast<double>(count) / seconds_since(start);
}

void require_success(process& child) {
  if (const int status = child.wait(); status != 0) {
    throw std::runtime_error("a worker ended with " + std::to_string(status) + ": " +
                             child.errors());
  }
}

void stop(process& worker) {
  worker.signal(SIGTERM);
  require_success(worker);
}

void print_row(const broker& server, const std::string& measure, const figures& ours,
               const std::string& peer, const figures& theirs, const std::string& target) {
  std::cout << "| " << (server.kind() == broker_kind::activemq ? "ActiveMQ" : "RabbitMQ") << " | "
            << measure << " | " << ours.text() << " | " << peer << ": " << theirs.text() << " | "
            << rounded(ours.median() / theirs.median()) << " | " << target << " |\n"
            << std::flush;
}

void consume_bare(const backlog& work, std::size_t count, std::uint16_t window) {
#ifdef MILLRACE_WITH_ACTIVEMQ
  if (work.server.kind() == broker_kind::activemq) {
    bare_stomp_consume(work.server, work.name, count, window);
  }
#endif
#ifdef MILLRACE_WITH_RABBITMQ
  if (work.server.kind() == broker_kind::rabbitmq) {
    test::bare_amqp(work.server).consume(work.name, count, window);
  }
#endif
}

void consume_with_pool(const backlog& work, std::size_t count, std::size_t window) {
  const auto source = open_queue(work.address);
  thread_pool pool({.max_threads = 2, .queue_capacity = window - 2});
  std::stop_source finished;
  std::atomic<std::size_t> left = count;  // Only a count: it orders nothing.
  consumer(pool, *source, [&](const message&) {
    if (left.fetch_sub(1, std::memory_order_relaxed) == 1) {
      finished.request_stop();
    }
  }).run(finished.get_token());
}

template <std::uint16_t Window>
void measure_loop(const broker& server) {
  constexpr std::size_t count = 20'000;
  const backlog work(server);
  const auto rate_with = [&](const auto& consume) {
    work.add(count);
    const double rate = rate_of(count, [&] { consume(work, count, Window); });
    work.await_ready_at_most(0);
    return rate;
  };
  rate_with(consume_with_pool);  // This warms the broker up.
  figures ours;
  figures bare;
  for (int round = 0; round < rounds; ++round) {
    bare.add(rate_with(consume_bare));
    ours.add(rate_with(consume_with_pool));
  }
  print_row(server, "No-op handler, window " + std::to_string(Window) + ", messages/s", ours,
            "bare loop", bare, "0.9");
}

void measure_spawn(const broker& server) {
  if (server.kind() != broker_kind::rabbitmq) {
    return;
  }
  constexpr std::size_t count = 8000;
  const backlog work(server);
  const std::string url = work.address.substr(0, work.address.find('?'));
  const auto rate_of_command = [&](const std::vector<std::string>& command,
                                   const test::process_options& options = {}) {
    return rate_of(count, [&] {
      process worker(command, options);
      require_success(worker);
    });
  };
  figures ours;
  figures theirs;
  figures unqueued;
  for (int round = 0; round < rounds; ++round) {
    // amqp-consume dies of SIGPIPE if its program exits before a body is written to it.
    work.add(count, "");
    ours.add(rate_of_command({MILLRACE_COMMAND, "work", work.address, "--threads=8",
                              "--until-empty", "--", "/bin/true"}));
    work.add(count, "");
    theirs.add(rate_of_command({"amqp-consume", "--url", url, "--queue", work.name, "--count",
                                std::to_string(count), "--prefetch-count", "8", "/bin/true"}));
    // The same processes, with no broker to pay for.
    unqueued.add(rate_of_command({"xargs", "-0", "-P8", "-n1", "/bin/true"},
                                 {.input = std::string(count, '\0')}));
  }
  const std::string measure = "`work --threads 8 -- /bin/true`, jobs/s";
  print_row(server, measure, ours, "`amqp-consume`", theirs, "2");
  print_row(server, measure, ours, "`xargs -P8`, no broker", unqueued, "none");
}

/// Jobs a second for each of `count` workers, once all are under way.
double rate_per_worker(const backlog& work, std::size_t count) {
  work.add(2000 - work.ready());
  std::list<process> workers;
  while (workers.size() < count) {
    workers.emplace_back(std::vector<std::string>{MILLRACE_COMMAND, "work", work.address,
                                                  "--threads=2", "--", "sleep", "0.03"});
  }
  work.await_ready_at_most(2000 - 30 * count);
  const std::uint64_t before = work.ready();
  const auto start = steady_clock::now();
  std::this_thread::sleep_for(2s);
  const auto taken = static_cast<double>(before - work.ready());
  const double seconds = seconds_since(start);
  std::ranges::for_each(workers, stop);
  return taken / seconds / static_cast<double>(count);
}

void measure_scaling(const broker& server) {
  const backlog work(server);
  std::array<figures, 3> rates;
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < rates.size(); ++i) {
      rates[i].add(rate_per_worker(work, std::size_t{1} << i));
    }
  }
  print_row(server, "2 workers, 30 ms jobs, jobs/s each", rates[1], "1 worker", rates[0], "0.9");
  print_row(server, "4 workers, 30 ms jobs, jobs/s each", rates[2], "1 worker", rates[0], "0.9");
}

/// A worker's peak resident memory in MiB, over its first thousand jobs.
double peak_memory(const backlog& work, std::size_t waiting) {
  work.add(waiting - work.ready());
  process worker({MILLRACE_COMMAND, "work", work.address, "--threads=8", "--", "/bin/true"});
  work.await_ready_at_most(waiting - 1000);
  std::ifstream status("/proc/" + std::to_string(worker.id()) + "/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  double kibibytes = 0;
  status >> kibibytes;
  stop(worker);
  return kibibytes / 1024;
}

void measure_memory(const broker& server) {
  const backlog shallow(server);
  const backlog deep(server);
  figures with_shallow;
  figures with_deep;
  for (int round = 0; round < rounds; ++round) {
    with_shallow.add(peak_memory(shallow, 10'000));
    with_deep.add(peak_memory(deep, 100'000));
  }
  print_row(server, "Worker's peak memory, 100,000 waiting, MiB", with_deep, "10,000 waiting",
            with_shallow, "1");
}

struct measure {
  std::string name;
  void (*run)(const broker&);
};

void run(std::set<std::string> named) {
  // Keeps the entries that were named, or all if none was.
  const auto choose = [&]<class Entry>(const std::vector<Entry>& all, const auto& name_of) {
    std::vector<Entry> chosen;
    for (const auto& each : all) {
      if (named.erase(name_of(each)) != 0) {
        chosen.push_back(each);
      }
    }
    return chosen.empty() ? all : chosen;
  };
  const auto kinds = choose(test::built_brokers(), test::name_of);
  const auto measures = choose(std::vector<measure>{{"window20", measure_loop<20>},
                                                    {"window200", measure_loop<200>},
                                                    {"spawn", measure_spawn},
                                                    {"scaling", measure_scaling},
                                                    {"memory", measure_memory}},
                               [](const measure& each) { return each.name; });
  if (!named.empty()) {
    throw std::invalid_argument("there is no broker or measure called " + *named.begin());
  }

  std::cout << "| Broker | Measure | millrace | Against | Ratio | Target |\n"
               "|---|---|---|---|---|---|\n";
  for (const broker_kind kind : kinds) {
    std::optional<test::own_broker> own;
    const broker server =
        std::getenv("MILLRACE_BROKERS") != nullptr ? broker(kind) : own.emplace(kind).server();
    for (const measure& each : measures) {
      each.run(server);
    }
  }
}

}  // namespace
}  // namespace millrace::bench

int main(int argc, char** argv) try {
  millrace::bench::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::cerr << "bench_brokers: " << error.what() << '\n';
  return 1;
}
