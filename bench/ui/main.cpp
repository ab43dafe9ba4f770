// How `millrace ui` answers on a short queue and on a long one, and what it costs a worker.
//
//     bench_ui [--small] [file] [postgres]    both by default
//
// --small only shows that it runs. Its files go in /tmp, which must be on the disk to be measured.

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <millrace/queue_admin.hpp>

#include "postgres/database.hpp"
#include "postgres/jobs.hpp"
#include "support/parts.hpp"
#include "ui_server.hpp"

namespace millrace::bench {
namespace {

using namespace std::chrono_literals;
using std::chrono::steady_clock;

constexpr std::size_t short_length = 1000;

struct scale {
  std::size_t long_length = 5'000'000;
  int rounds = 4;
  std::chrono::seconds turn = 30s;
};

/// A tenth are delayed, and another tenth have one of a hundred keys.
message mixed_job(std::size_t number) {
  message job{.body = R"({"order": )" + std::to_string(number) + "}"};
  if (number % 10 == 0) {
    job.delay = 24h;
  } else if (number % 10 == 1) {
    job.key = "customer-" + std::to_string(number / 10 % 100);
  }
  return job;
}

/// A tenth of it ends up dead, for one of two reasons.
void prepare(const std::string& address, std::size_t length) {
  const auto jobs = open_queue(address);
  fill(*jobs, length / 10, plain_job);
  const auto holder = jobs->subscribe(push_batch, [] {});
  std::vector<settlement> failures;
  for (std::size_t taken = 0; taken < length / 10;) {
    for (const delivery& each : holder->exchange(std::exchange(failures, {}), push_batch)) {
      failures.push_back({.receipt = each.receipt,
                          .outcome = verdict::dead_letter,
                          .reason = ++taken % 2 == 0 ? "timeout" : "refused"});
    }
  }
  std::ignore = holder->exchange(failures, 0);
  holder->close();
  fill(*jobs, length - length / 10, mixed_job);
}

struct view {
  std::string name;
  std::string route;
};

std::vector<view> views_of(const std::string& address, std::size_t length) {
  std::string first;
  open_queue(address)->admin().list({.limit = 1},
                                    [&](const message_info& each) { first = each.content.id; });
  const std::string middle = std::to_string(std::stoull(first) + length / 2);
  return {{"Overview", "overview"},
          {"All messages", "messages"},
          {"Ready, from the middle", "messages?state=ready&after=" + middle},
          {"In flight", "messages?state=in_flight"},
          {"Delayed", "messages?state=delayed"},
          {"One key", "messages?key=customer-7"},
          {"One message", "message?id=" + middle},
          {"Dead letters by reason", "reasons"},
          {"Dead letters of one reason", "messages?reason=timeout"}};
}

/// The page asks for the status with every view.
double milliseconds_to_show(const ui_server& server, const view& shown) {
  const auto start = steady_clock::now();
  server.get("status");
  server.get(shown.route);
  return 1000 * seconds_since(start);
}

/// Waits until every figure is there, and gives the time that took.
double seconds_to_count(const ui_server& server) {
  const auto start = steady_clock::now();
  poll_until(
      [&] {
        const std::string all =
            server.get("status") + server.get("overview") + server.get("reasons");
        return all.find(R"("age_seconds":null)") == std::string::npos &&
               all.find(R"("counts_age_seconds":null)") == std::string::npos;
      },
      "the first counts");
  return seconds_since(start);
}

void measure_views(const std::string& kind, const std::string& short_queue,
                   const std::string& long_queue, std::size_t long_length) {
  const ui_server long_server(long_queue);
  row(kind + ": until the long queue is first counted, s", rounded(seconds_to_count(long_server)));
  const ui_server short_server(short_queue);
  seconds_to_count(short_server);
  const std::vector<view> short_views = views_of(short_queue, short_length);
  const std::vector<view> long_views = views_of(long_queue, long_length);
  for (std::size_t index = 0; index < short_views.size(); ++index) {
    figures on_short;
    figures on_long;
    for (int round = 0; round < 51; ++round) {
      on_short.add(milliseconds_to_show(short_server, short_views[index]));
      on_long.add(milliseconds_to_show(long_server, long_views[index]));
    }
    row(kind + ": " + short_views[index].name + ", ms on the short queue and on the long",
        on_short.text() + " and " + on_long.text());
  }
}

/// Jobs a second. The server is started for the turn, so its first count is part of the cost.
/// The turn is cut short to keep the queue long, and what it takes is pushed again afterwards.
double rate_of_turn(const std::string& address, bool with_page, const scale& size) {
  const auto start = steady_clock::now();
  auto worker = std::make_unique<background_worker>(address, 256);
  auto server = with_page ? std::make_unique<ui_server>(address) : nullptr;
  for (auto next_request = start;
       steady_clock::now() < start + size.turn && worker->done() < size.long_length / 3;
       worker->let_run(20ms)) {
    if (server && steady_clock::now() >= next_request) {
      server->get("status");
      server->get("overview");
      next_request += 1s;
    }
  }
  const std::size_t done = worker->done();
  const double rate = static_cast<double>(done) / seconds_since(start);
  worker.reset();
  server.reset();
  fill(*open_queue(address), done, mixed_job);
  return rate;
}

void measure_cost(const std::string& kind, const std::string& address, const scale& size) {
  figures closed;
  figures open;
  figures ratios;
  for (int round = 0; round < size.rounds; ++round) {
    // The order alternates, so that a drift favours neither.
    const bool page_first = round % 2 == 1;
    const double first = rate_of_turn(address, page_first, size);
    const double second = rate_of_turn(address, !page_first, size);
    open.add(page_first ? first : second);
    closed.add(page_first ? second : first);
    ratios.add(page_first ? first / second : second / first);
  }
  row(kind + ": a worker with no page, jobs/s", closed.text());
  row(kind + ": with the overview open, jobs/s", open.text());
  row(kind + ": ratio in each round", ratios.text());
}

void measure_on_file(const scale& size) {
  const test::scratch_directory folder;
  prepare(folder / "short.db", short_length);
  prepare(folder / "long.db", size.long_length);
  measure_views("File", folder / "short.db", folder / "long.db", size.long_length);
  measure_cost("File", folder / "long.db", size);
}

void measure_on_postgres(const scale& size) {
  const test::postgres_server server;
  const database short_home(server, "short");
  const database long_home(server, "long");
  prepare(short_home.queue_address(), short_length);
  prepare(long_home.queue_address(), size.long_length);
  short_home.tidy();
  long_home.tidy();
  measure_views("PostgreSQL", short_home.queue_address(), long_home.queue_address(),
                size.long_length);
  measure_cost("PostgreSQL", long_home.queue_address(), size);
}

}  // namespace
}  // namespace millrace::bench

int main(int argc, char** argv) {
  using namespace millrace::bench;
  std::vector<std::string> chosen(argv + 1, argv + argc);
  const scale size = std::erase(chosen, "--small") > 0
                         ? scale{.long_length = 50'000, .rounds = 1, .turn = 1s}
                         : scale();
  return run_parts(
      {{"file", [&] { measure_on_file(size); }}, {"postgres", [&] { measure_on_postgres(size); }}},
      chosen);
}
