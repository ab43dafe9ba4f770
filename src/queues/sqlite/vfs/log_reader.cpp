#include "queues/sqlite/vfs/log_reader.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include <endian.h>

namespace millrace::detail::sqlite {
namespace {

constexpr std::uint32_t little_endian_log = 0x377f0682;
constexpr std::uint32_t big_endian_log = 0x377f0683;

namespace in_header {
constexpr std::size_t page_size = 8;
constexpr std::size_t salts = 16;
constexpr std::size_t checksum = 24;
}  // namespace in_header

namespace in_frame {
constexpr std::size_t pages_after_commit = 4;  // Zero, except in a commit's last frame.
constexpr std::size_t salts = 8;
constexpr std::size_t checksum = 16;
constexpr std::size_t page = 24;
}  // namespace in_frame

std::uint32_t word_at(const char* bytes) {
  std::uint32_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

}  // namespace

std::uint32_t big_endian_at(const char* bytes) {
  return be32toh(word_at(bytes));
}

log_reader::log_reader(const file_handle& log) : log_(log) {
  log_.read(header_, 0);
  const std::uint32_t magic = big_endian_at(header_.data());
  const std::uint32_t page_size = big_endian_at(&header_[in_header::page_size]);
  add_to_checksum(std::span(header_).first(in_header::checksum));
  if ((magic == little_endian_log || magic == big_endian_log) && std::has_single_bit(page_size) &&
      page_size >= 512 && page_size <= 65536 && checksum_is(&header_[in_header::checksum])) {
    frame_.resize(in_frame::page + page_size);
  }
}

std::optional<header_commit> log_reader::next() {
  std::optional<header_commit> found;
  for (std::uint32_t frames = 1; read_frame(); ++frames) {
    if (big_endian_at(frame_.data()) == 1) {
      std::copy_n(&frame_[in_frame::page], sizeof(database_header), found.emplace().header.data());
    }
    if (const std::uint32_t pages = big_endian_at(&frame_[in_frame::pages_after_commit])) {
      if (found) {
        found->has_every_page = frames + 1 >= pages;  // SQLite never writes the page that it locks.
        return found;
      }
      frames = 0;
    }
  }
  return std::nullopt;
}

bool log_reader::read_frame() {
  if (frame_.empty() || log_.read(frame_, offset_) < frame_.size() ||
      !std::equal(&frame_[in_frame::salts], &frame_[in_frame::checksum],
                  &header_[in_header::salts])) {
    return false;
  }
  offset_ += std::ssize(frame_);
  add_to_checksum(std::span(frame_).first(in_frame::salts));
  add_to_checksum(std::span(frame_).subspan(in_frame::page));
  return checksum_is(&frame_[in_frame::checksum]);
}

void log_reader::add_to_checksum(std::span<const char> bytes) {
  const bool big_endian = big_endian_at(header_.data()) == big_endian_log;
  const auto word = [&](std::size_t at) {
    return big_endian ? big_endian_at(&bytes[at]) : le32toh(word_at(&bytes[at]));
  };
  auto [first, second] = checksum_;
  for (std::size_t at = 0; at < bytes.size(); at += 8) {
    first += word(at) + second;
    second += word(at + 4) + first;
  }
  checksum_ = {first, second};
}

bool log_reader::checksum_is(const char* stored) const {
  return checksum_ == std::array{big_endian_at(stored), big_endian_at(stored + 4)};
}

}  // namespace millrace::detail::sqlite
