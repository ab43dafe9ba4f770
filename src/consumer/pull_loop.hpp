#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <memory>
#include <stop_token>
#include <vector>

#include <millrace/consumer.hpp>

#include "consumer/desk.hpp"

namespace millrace::detail {

/// One run of a consumer. Each round collects reports, reserves places, makes one exchange with the
/// queue and hands what came to the pool.
///
/// A delivery that is held is in one of three stages: parked in `suspects_`, on the desk (waiting,
/// running or reported), or in `reports_` until the next exchange.
///
/// Thread safety: one thread.
class pull_loop {
 public:
  /// `publish` is given the counts whenever they change. It leaves `running` to the desk.
  pull_loop(thread_pool& pool, queue& source, std::shared_ptr<desk> at,
            const consumer_options& options, std::function<void(const consumer_stats&)> publish);
  ~pull_loop();

  pull_loop(const pull_loop&) = delete;
  pull_loop& operator=(const pull_loop&) = delete;

  /// Returns once the desk is stopped and nothing is held. Failures are left with the desk.
  void run();

 private:
  using clock = desk::clock;

  struct suspect {
    delivery loan;
    permit place;
  };

  void take_news();
  void begin_stopping(clock::time_point asked_at);
  void follow_pool();
  void trade();
  [[nodiscard]] std::size_t room() const;
  void reserve(std::size_t wanted, std::size_t just_freed);
  void join_line();
  [[nodiscard]] std::vector<settlement> judge(std::list<report>& reports);
  void count(const std::vector<settlement>& settled);
  void dispatch(std::vector<delivery> batch);
  void run_suspect_alone();
  void start(std::vector<delivery> batch);

  /// Runs `step`. What it throws stops the consumer, which then winds down as after any stop.
  template <class Step>
  void guarded(Step step);

  thread_pool& pool_;
  const consumer_options& options_;
  std::shared_ptr<desk> desk_;
  std::function<void(const consumer_stats&)> publish_;
  std::size_t window_;
  std::unique_ptr<subscription> subscription_;

  consumer_stats stats_;
  std::size_t on_desk_ = 0;
  std::list<report> reports_;
  std::list<suspect> suspects_;
  std::vector<permit> places_;  // Reserved for this round. Those left over are freed at its end.

  bool stopping_ = false;
  bool isolating_ = false;  // The one delivery on the desk must stay alone.
  bool backlog_ = true;     // The last exchange filled all the room that it was given.
  bool hurry_ = true;       // The next round has something to do without waiting for news.
  bool in_line_ = false;    // The pool owes the desk an answer.
  std::stop_source leave_line_;
  clock::time_point next_look_at_pool_;
  clock::time_point grace_ends_ = clock::time_point::max();
};

}  // namespace millrace::detail
