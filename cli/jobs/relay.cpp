#include "jobs/relay.hpp"

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

#include <poll.h>
#include <sys/ioctl.h>

namespace millrace::cli {
namespace {

constexpr std::size_t piece_size = std::size_t{64} << 10U;
constexpr std::size_t most_held = std::size_t{256} << 10U;
constexpr std::size_t tail_size = 2048;

bool continues_a_character(char byte) {
  return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

}  // namespace

relay::relay(console_writer& console, stream to, grouping unit,
             std::shared_ptr<const wake_event> on_written)
    : console_(console), to_(to), unit_(unit), on_written_(std::move(on_written)) {}

void relay::advance(bool source_is_readable) {
  if (writing_ && writing_->finished) {
    const std::shared_ptr<output_chunk> written = std::move(writing_);
    buffer_ = std::move(written->bytes);
    if (const std::exception_ptr error = std::exchange(written->error, {})) {
      std::rethrow_exception(error);
    }
  }
  if (source_is_readable) {
    read_once();
  }
  if (remaining_ == 0U && !writing_) {
    remaining_.reset();
    if (unit_ == grouping::lines) {
      release({});
    }
  }
}

std::shared_ptr<output_chunk> relay::take_held() {
  return std::exchange(unit_, grouping::lines) == grouping::jobs ? chunk_ending_with({}) : nullptr;
}

void relay::mark_end() {
  pipe_.write = {};
  int waiting = 0;
  if (pipe_.read) {
    ::ioctl(pipe_.read.get(), FIONREAD, &waiting);
  }
  remaining_ = static_cast<std::size_t>(waiting);
}

bool relay::holds_up_the_job() const {
  return writing_ && pipe_.write && events_of(write_end(), POLLOUT) == 0;
}

std::string_view relay::tail() const {
  return {std::ranges::find_if_not(tail_, continues_a_character), tail_.end()};
}

void relay::read_once() {
  std::array<char, piece_size> buffer;
  const std::string_view piece = read_some(pipe_.read.get(), buffer, "can't read a job's output");
  if (piece.empty()) {
    pipe_.read = {};
    remaining_ = 0;
    return;
  }
  if (remaining_) {
    *remaining_ -= std::min(*remaining_, piece.size());
  }
  if (!failure_.empty()) {
    return;
  }

  tail_ += piece.substr(piece.size() - std::min(piece.size(), tail_size));
  tail_.erase(0, tail_.size() - std::min(tail_.size(), tail_size));

  const std::size_t whole_lines = unit_ == grouping::lines ? piece.rfind('\n') + 1 : 0;
  if (whole_lines > 0) {
    release(piece.substr(0, whole_lines));
  }
  hold(piece.substr(whole_lines));
}

void relay::hold(std::string_view unfinished) {
  if (held_.size() + unfinished.size() > most_held) {
    try {
      if (!spill_) {
        spill_ = std::make_shared<detail::spill_file>(
            unit_ == grouping::lines ? "a long line of output" : "a job's output");
      }
      spill_->append(held_);
    } catch (const std::system_error& error) {
      failure_ = error.what();
      spill_.reset();  // At once, since other jobs need the space.
      unfinished = {};
    }
    held_.clear();
  }
  held_ += unfinished;
}

void relay::release(std::string_view ending) {
  writing_ = chunk_ending_with(ending);
  if (writing_) {
    writing_->on_finish = on_written_;
    console_.submit({&writing_, 1});
  }
}

std::shared_ptr<output_chunk> relay::chunk_ending_with(std::string_view ending) {
  if (!spill_ && held_.empty() && ending.empty()) {
    return nullptr;
  }
  auto chunk = std::make_shared<output_chunk>();
  chunk->to = to_;
  chunk->spill.size = spill_ ? spill_->size() : 0;
  chunk->spill.file = std::move(spill_);
  chunk->bytes = std::move(buffer_.assign(held_).append(ending));
  held_.clear();
  return chunk;
}

}  // namespace millrace::cli
