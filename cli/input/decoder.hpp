#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace millrace::cli {

/// Converts text, given in pieces of any size, to UTF-8.
///
/// Thread safety: one thread at a time.
class decoder {
 public:
  /// Throws std::runtime_error if iconv does not know the encoding.
  explicit decoder(const std::string& encoding);

  /// Passes on the text up to the first bytes that are not in the encoding. False if there are any.
  /// An empty piece marks the end.
  [[nodiscard]] bool convert(std::string_view bytes,
                             const std::function<void(std::string_view)>& on_text);

  [[nodiscard]] bool is_inside_a_character() const { return !unconverted_.empty(); }

 private:
  struct closer {
    void operator()(void* converter) const;
  };

  std::unique_ptr<void, closer> converter_;
  std::string unconverted_;
};

}  // namespace millrace::cli
