#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::test {

/// Gives `reader` all of `input`, `piece` bytes at a time. An error ends that, as the last event.
void feed_in_pieces(auto& reader, std::string_view input, std::size_t piece,
                    std::vector<std::string>& events) {
  try {
    for (std::size_t at = 0; at < input.size(); at += piece) {
      reader.feed(input.substr(at, piece));
    }
    reader.finish();
  } catch (const std::runtime_error& error) {
    events.emplace_back(error.what());
  }
}

}  // namespace millrace::test
