#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <millrace/consumer.hpp>
#include <millrace/queue.hpp>

namespace millrace::cli {

/// The verdict on a message that does not fit in a program's arguments or environment.
[[nodiscard]] give_up too_long_to_pass(std::string_view body);

struct template_options {
  std::string placeholder = "{}";  ///< What stands for the body. If empty, nothing does.
  bool named = false;              ///< Whether {stem} and the like are replaced too.
  bool append_body = false;        ///< Whether the body comes last if nothing is replaced.
};

/// A command's arguments, with the places in them that each message fills.
///
/// Invariant: each word makes one argument, and what a message puts in it is not looked at again.
///
/// Thread safety: every member may be called from any thread.
class argument_template {
 public:
  enum class value { text, body, dir, name, stem, ext, seq, field };

  /// The first word, which names the program, is left as it is.
  argument_template(const std::vector<std::string>& words, const template_options& options);

  /// Throws give_up if the message lacks a field, or a value can't be in an argument.
  [[nodiscard]] std::vector<std::string> fill(const message& job) const;

  /// Throws record_error if `body` lacks a field that is used.
  void require_fields_in(std::string_view body) const;

  [[nodiscard]] bool uses(value wanted) const;

  /// Whether any of a body ends up in the arguments.
  [[nodiscard]] bool passes_the_body() const;

 private:
  struct part {
    value kind = value::text;
    std::string text{};  // Or a field's name.
  };
  using word = std::vector<part>;

  [[nodiscard]] static word parse(std::string_view text, const template_options& options);

  std::vector<word> words_;
};

}  // namespace millrace::cli
