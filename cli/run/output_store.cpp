#include "run/output_store.hpp"

#include <algorithm>
#include <string>
#include <string_view>

namespace millrace::cli {
namespace {

constexpr std::size_t most_in_memory = std::size_t{4} << 20U;
constexpr std::size_t size_of_a_full_file = std::size_t{256} << 20U;

std::size_t memory_of(const whole_output& output) {
  std::size_t bytes = 0;
  for (const auto& chunk : output) {
    bytes += chunk->bytes.size();
  }
  return bytes;
}

}  // namespace

void output_store::keep(const whole_output& output) {
  if (has_memory_for(output)) {
    bytes_in_memory_ += memory_of(output);
    return;
  }
  for (const auto& chunk : output) {
    move_to_file(*chunk);
  }
}

void output_store::release(const whole_output& output) {
  bytes_in_memory_ -= memory_of(output);
}

bool output_store::has_memory_for(const whole_output& output) const {
  return std::ranges::none_of(output, [](const auto& chunk) { return chunk->spill.size > 0; }) &&
         bytes_in_memory_ + memory_of(output) <= most_in_memory;
}

void output_store::move_to_file(output_chunk& chunk) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<detail::spill_file> file = newest_file_.lock();
  if (!file || file->size() >= size_of_a_full_file) {
    newest_file_ = file = std::make_shared<detail::spill_file>("output for --keep-order");
  }
  const std::size_t offset = file->size();
  chunk.spill.read([&](std::string_view piece) { file->append(piece); });
  file->append(chunk.bytes);
  chunk.spill = {.file = file, .offset = offset, .size = file->size() - offset};
  std::string().swap(chunk.bytes);
}

}  // namespace millrace::cli
