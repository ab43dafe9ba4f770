#pragma once

#include <condition_variable>
#include <cstddef>
#include <future>
#include <mutex>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <millrace/consumer.hpp>

#include "support/signals.hpp"

namespace millrace::test {

/// The messages that handlers have seen.
class journal {
 public:
  void add(const message& seen) {
    const std::scoped_lock lock(mutex_);
    messages_.push_back(seen);
    count_.add();
  }

  /// A handler that only adds to the journal.
  auto recorder() {
    return [this](const message& seen) { add(seen); };
  }

  [[nodiscard]] bool reaches(std::size_t wanted) const { return count_.reaches(wanted); }

  std::vector<message> messages() const {
    const std::scoped_lock lock(mutex_);
    return messages_;
  }

  std::vector<std::string> bodies() const { return each(&message::body); }
  std::vector<unsigned> attempts() const { return each(&message::attempt); }

 private:
  template <class Field>
  std::vector<Field> each(Field message::* field) const {
    std::vector<Field> values;
    for (const message& seen : messages()) {
      values.push_back(seen.*field);
    }
    return values;
  }

  mutable std::mutex mutex_;
  std::vector<message> messages_;
  tally count_;
};

inline void wait_for_interruption(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, timeout, [] { return false; });
  EXPECT_TRUE(stop.stop_requested()) << "the handler was never interrupted";
}

/// A pool, and a consumer that runs on a thread of its own. Declare it after what its handler uses.
class running_consumer {
 public:
  template <class Handler>
  running_consumer(queue& source, pool_options sizes, Handler handle, consumer_options options = {})
      : pool(std::move(sizes)),
        worker(pool, source, std::move(handle), std::move(options)),
        result_(std::async(std::launch::async, [this] { return worker.run(); })) {}

  ~running_consumer() { worker.stop_now(); }

  /// Waits for run to end, and returns or throws what it did.
  consumer_stats finish() {
    if (result_.wait_for(timeout) != std::future_status::ready) {
      throw std::logic_error("the consumer did not end");
    }
    return result_.get();
  }

  consumer_stats stop() {
    worker.stop();
    return finish();
  }

  [[nodiscard]] bool holds(std::size_t messages) const {
    return eventually([&] { return worker.stats().held == messages; });
  }

  thread_pool pool;
  consumer worker;

 private:
  std::future<consumer_stats> result_;
};

inline pool_options places(std::size_t threads, std::size_t queue_capacity = 0) {
  return {.max_threads = threads, .queue_capacity = queue_capacity};
}

/// Consumes until the queue is empty.
template <class Handler>
consumer_stats drain(queue& source, Handler handle, consumer_options options = {},
                     pool_options sizes = places(2)) {
  options.until_empty = true;
  return running_consumer(source, std::move(sizes), std::move(handle), std::move(options)).finish();
}

inline std::vector<dead_letter> dead_letters(queue& source) {
  std::vector<dead_letter> letters;
  source.list_dead([&](const dead_letter& each) { letters.push_back(each); });
  return letters;
}

}  // namespace millrace::test
