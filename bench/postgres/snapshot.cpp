// Steady work while another session holds a snapshot, which keeps every dead row from vacuum.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <future>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

#include "postgres/database.hpp"
#include "postgres/jobs.hpp"
#include "postgres/measures.hpp"
#include "support/parts.hpp"

namespace millrace::bench {
namespace {

using namespace std::chrono_literals;
using std::chrono::seconds;
using std::chrono::steady_clock;

/// In MiB, over all of millrace's tables.
struct footprint {
  double heap = 0;
  double indexes = 0;

  [[nodiscard]] std::string text() const { return rounded(heap) + ", " + rounded(indexes); }
};

footprint footprint_of(test::sql_session& session) {
  const std::string both = session.run(R"(
      SELECT sum(pg_table_size(oid)) / 2^20, sum(pg_indexes_size(oid)) / 2^20
      FROM pg_class WHERE relnamespace = 'millrace'::regnamespace AND relkind = 'r')");
  return {std::stod(both), std::stod(both.substr(both.find('|') + 1))};
}

/// A worker, and a producer that keeps a backlog before it.
class steady_work {
 public:
  steady_work(const setting& given, job_maker make)
      : home_(given.server),
        jobs_(open_queue(home_.queue_address())),
        make_(std::move(make)),
        backlog_(given.size.standing_backlog) {
    fill(*jobs_, backlog_, make_);
    home_.tidy();
    worker_ = std::make_unique<background_worker>(home_.queue_address(), narrow_window);
    producer_ = std::async(std::launch::async, [this] { return produce(); });
  }

  steady_work(const steady_work&) = delete;
  steady_work& operator=(const steady_work&) = delete;
  ~steady_work() { stop_.request_stop(); }

  [[nodiscard]] const database& home() const { return home_; }

  /// Lets this much time pass, and returns the jobs done a second.
  double rate_over(seconds time) {
    const auto start = steady_clock::now();
    const std::size_t before = worker_->done();
    worker_->let_run(time);
    return static_cast<double>(worker_->done() - before) / seconds_since(start);
  }

  /// Returns the least that the backlog has been. Near zero, the rates were the producer's.
  std::size_t stop_producer() {
    stop_.request_stop();
    return producer_.get();
  }

 private:
  // It goes by the worker's own count, since asking the server would add to the load.
  std::size_t produce() {
    std::size_t pushed = backlog_;
    std::size_t least = backlog_;
    while (!stop_.stop_requested()) {
      const std::size_t waiting = pushed - std::min(pushed, worker_->done());
      least = std::min(least, waiting);
      if (waiting < backlog_) {
        fill(*jobs_, push_batch, [&](std::size_t i) { return make_(pushed + i); });
        pushed += push_batch;
      } else {
        std::this_thread::sleep_for(10ms);
      }
    }
    return least;
  }

  const database home_;
  const std::unique_ptr<queue> jobs_;
  const job_maker make_;
  const std::size_t backlog_;
  std::unique_ptr<background_worker> worker_;
  std::stop_source stop_;
  std::future<std::size_t> producer_;  // Last, since its destructor waits for the producer.
};

/// Ends with the snapshot closed and the producer stopped. Returns the sizes before the snapshot.
footprint hold_snapshot(steady_work& work, seconds minute, int minutes) {
  test::sql_session observer(work.home().address());
  const double usual = work.rate_over(minute);
  const footprint before = footprint_of(observer);

  test::sql_session holder(work.home().address());
  holder.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM pg_class");
  double mean = 0;
  double latest = 0;
  for (int i = 0; i < minutes; ++i) {
    latest = work.rate_over(minute);
    mean += latest / minutes;
  }
  const std::size_t least_backlog = work.stop_producer();
  const footprint peak = footprint_of(observer);
  holder.run("COMMIT");

  const auto text = [](seconds time) { return std::to_string(time.count()) + " s"; };
  row("Over " + text(minute) + " with no snapshot, jobs/s", rounded(usual));
  row("Over " + text(minutes * minute) + " with one held open, jobs/s", rounded(mean));
  row("Ratio", rounded(mean / usual));
  row("Over the last " + text(minute) + " of those, jobs/s", rounded(latest));
  row("Ratio", rounded(latest / usual));
  row("The least backlog", std::to_string(least_backlog));
  row("Heap and indexes before the snapshot, MiB", before.text());
  row("At its end, MiB", peak.text());
  return before;
}

void await_shrinking(steady_work& work, const footprint& before, seconds limit) {
  test::sql_session observer(work.home().address());
  const auto start = steady_clock::now();
  std::optional<double> heap_shrunk_after;
  footprint present;
  while (steady_clock::now() < start + limit) {
    work.rate_over(1s);
    present = footprint_of(observer);
    if (!heap_shrunk_after && present.heap <= before.heap) {
      heap_shrunk_after = seconds_since(start);
    }
    if (heap_shrunk_after && present.indexes <= before.indexes) {
      break;
    }
  }
  row("After " + rounded(seconds_since(start)) + " s more with no pushes, MiB", present.text());
  row("Until the heap was no larger than before, s",
      heap_shrunk_after ? rounded(*heap_shrunk_after) : "not yet");
}

}  // namespace

void measure_snapshot(const setting& given) {
  steady_work work(given, plain_job);
  const footprint before = hold_snapshot(work, given.size.minute, 10);
  await_shrinking(work, before, 4 * given.size.minute);
}

void measure_snapshot_with_keys(const setting& given) {
  steady_work work(given, keyed_job);
  row("Keys, in turn", std::to_string(many_keys));
  hold_snapshot(work, given.size.minute, 2);
}

}  // namespace millrace::bench
