#include "run/input_counter.hpp"

#include <exception>
#include <string_view>
#include <vector>

#include "input/message_reader.hpp"

namespace millrace::cli {

input_counter::input_counter(const input_file& input, const input_options& options,
                             std::size_t longest_body)
    : input_(input),
      options_(options),
      longest_body_(longest_body),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

std::optional<std::uint64_t> input_counter::count() const {
  const std::uint64_t found = count_;
  return found != unknown ? std::optional(found) : std::nullopt;
}

void input_counter::run(const std::stop_token& stop) {
  std::uint64_t found = 0;
  try {
    message_reader reader(options_, longest_body_, [&](const message&, input_place) { ++found; });
    std::vector<char> buffer(message_reader::piece_size);
    std::size_t offset = 0;
    for (std::string_view piece; !(piece = input_.read_at(offset, buffer)).empty();) {
      if (stop.stop_requested()) {
        return;
      }
      reader.feed(piece);
      offset += piece.size();
    }
    reader.finish();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the feeder will report it.
  }
  count_ = found;
}

}  // namespace millrace::cli
