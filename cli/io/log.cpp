#include "io/log.hpp"

#include <memory>
#include <mutex>

#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>

#include "io/console.hpp"

namespace millrace::cli::log {
namespace {

constexpr const char* logger_name = "millrace";

class console_sink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  void divert(std::function<void(std::string)> take) {
    const std::scoped_lock lock(mutex_);
    take_ = std::move(take);
  }

  std::string format(const spdlog::details::log_msg& entry) {
    const std::scoped_lock lock(mutex_);
    return line_for(entry);
  }

 private:
  std::string line_for(const spdlog::details::log_msg& entry) {
    spdlog::memory_buf_t line;
    formatter_->format(entry, line);
    return {line.data(), line.size()};
  }

  void sink_it_(const spdlog::details::log_msg& entry) override {
    if (take_) {
      take_(line_for(entry));
    } else {
      print_log_line(line_for(entry));
    }
  }

  void flush_() override {}

  std::function<void(std::string)> take_;  // Guarded by mutex_.
};

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made(logger_name, std::make_shared<console_sink>());
    made.set_pattern("%n: %v");
    return made;
  }();
  return instance;
}

console_sink& sink() {
  return static_cast<console_sink&>(*logger().sinks().front());
}

void write(spdlog::level::level_enum level, std::string_view line) {
  logger().log(level, spdlog::string_view_t(line.data(), line.size()));
}

}  // namespace

void be_quiet() {
  logger().set_level(spdlog::level::warn);
}

bool is_quiet() {
  return !logger().should_log(spdlog::level::info);
}

void add_timestamps() {
  if (!has_live_line()) {
    logger().set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %n %l: %v");
  }
}

void divert(std::function<void(std::string)> take) {
  sink().divert(std::move(take));
}

std::string as_warning(std::string_view text) {
  return sink().format({logger_name, spdlog::level::warn, {text.data(), text.size()}});
}

void info(std::string_view line) {
  write(spdlog::level::info, line);
}

void warn(std::string_view line) {
  write(spdlog::level::warn, line);
}

void error(std::string_view line) {
  write(spdlog::level::err, line);
}

}  // namespace millrace::cli::log
