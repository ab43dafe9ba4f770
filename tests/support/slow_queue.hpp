#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <utility>

#include <gtest/gtest.h>

#include <millrace/queue.hpp>

#include "support/signals.hpp"

namespace millrace::test {

/// As a broker: it can count only the ready messages, and does so once its gate is open.
class slow_queue final : public queue {
 public:
  explicit slow_queue(std::function<std::uint64_t()> count_ready)
      : count_ready_(std::move(count_ready)) {}

  queue_counts counts() override {
    answering.pass();
    return {.ready = count_ready_()};
  }

  void push_all(std::span<const message>) override { ADD_FAILURE(); }
  void list_dead(const std::function<void(const dead_letter&)>&) override { ADD_FAILURE(); }
  std::uint64_t retry_dead() override { throw queue_error("unexpected"); }
  std::uint64_t purge_dead() override { throw queue_error("unexpected"); }
  std::unique_ptr<subscription> subscribe(std::size_t, std::function<void()>) override {
    throw queue_error("unexpected");
  }

  gate answering;

 private:
  std::function<std::uint64_t()> count_ready_;
};

}  // namespace millrace::test
