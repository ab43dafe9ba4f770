#include "jobs/argument_template.hpp"

#include <algorithm>
#include <optional>
#include <ranges>
#include <span>
#include <utility>

#include <unistd.h>

#include <fmt/core.h>

#include "input/record.hpp"
#include "json.hpp"

namespace millrace::cli {
namespace {

using value = argument_template::value;

constexpr std::pair<std::string_view, value> named_values[] = {{"{dir}", value::dir},
                                                               {"{name}", value::name},
                                                               {"{stem}", value::stem},
                                                               {"{ext}", value::ext},
                                                               {"{seq}", value::seq}};
constexpr std::string_view field_prefix = "{field.";

struct match {
  value kind = value::text;
  std::size_t length = 1;
};

// The template that `rest` begins with, if any.
match match_at(std::string_view rest, bool follows_a_dollar, const template_options& options) {
  if (!options.placeholder.empty() && rest.starts_with(options.placeholder)) {
    return {value::body, options.placeholder.size()};
  }
  if (!options.named) {
    return {};
  }
  if (rest.starts_with(field_prefix)) {
    const std::size_t end = rest.find_first_of("{}", 1);
    return end != std::string_view::npos && rest[end] == '}' ? match{value::field, end + 1}
                                                             : match{};
  }
  for (const auto& [name, kind] : named_values) {
    if (rest.starts_with(name) && !follows_a_dollar) {  // ${name} is a shell's.
      return {kind, name.size()};
    }
  }
  return {};
}

std::string_view without_last_slashes(std::string_view path) {
  const std::size_t last = path.find_last_not_of('/');
  return path.substr(0, last == std::string_view::npos ? 1 : last + 1);
}

// As dirname(1) and basename(1) have them.
std::string_view path_part(value kind, std::string_view body) {
  const std::string_view path = without_last_slashes(body);
  const std::size_t name_start = path.rfind('/') + 1;
  if (kind == value::dir) {
    return name_start == 0 ? "." : without_last_slashes(path.substr(0, name_start));
  }
  const std::string_view name = path == "/" ? path : path.substr(name_start);
  const std::size_t dot = name.rfind('.');
  const bool has_extension = dot != std::string_view::npos && dot > 0 && name != "..";
  if (kind == value::ext) {
    return has_extension ? name.substr(dot + 1) : "";
  }
  return kind == value::stem && has_extension ? name.substr(0, dot) : name;
}

// MAX_ARG_STRLEN in execve(2).
std::size_t longest_argument() {
  return 32 * static_cast<std::size_t>(::getpagesize());
}

/// What one message gives each template.
class message_values {
 public:
  explicit message_values(const message& job) : job_(job) {}

  [[nodiscard]] std::string_view of(value kind, const std::string& text) {
    switch (kind) {
      case value::text:
        return text;
      case value::seq:
        return job_.id;
      case value::field:
        return checked(field(text), &text);
      case value::body:
        return checked(job_.body);
      default:
        return checked(path_part(kind, job_.body));
    }
  }

 private:
  static std::string_view checked(std::string_view bytes, const std::string* field_name = nullptr) {
    if (bytes.find('\0') != std::string_view::npos) {
      throw give_up(
          fmt::format("{} has a NUL byte, which an argument can't hold; "
                      "leave out {{}} and read it from standard input",
                      field_name != nullptr ? "the field " + in_quotes(*field_name) : "the body"));
    }
    return bytes;
  }

  const std::string& field(const std::string& name) try {
    return (fields_ ? *fields_ : fields_.emplace(job_.body)).at(name);
  } catch (const record_error& error) {
    throw give_up(fmt::format("the body {}", error.what()));
  }

  const message& job_;
  std::optional<record> fields_;
};

}  // namespace

give_up too_long_to_pass(std::string_view body) {
  return give_up(
      fmt::format("the message is too long for an argument or a variable (its body has {} "
                  "bytes); leave out {{}} and read the body from standard input",
                  body.size()));
}

argument_template::argument_template(const std::vector<std::string>& words,
                                     const template_options& options)
    : words_{{{.text = words.at(0)}}} {
  for (const std::string& each : std::span(words).subspan(1)) {
    words_.push_back(parse(each, options));
  }
  if (options.append_body && !passes_the_body() && !uses(value::seq)) {
    words_.push_back({{.kind = value::body}});
  }
}

auto argument_template::parse(std::string_view text, const template_options& options) -> word {
  word parts;
  for (std::size_t at = 0; at < text.size();) {
    const auto [kind, length] = match_at(text.substr(at), at > 0 && text[at - 1] == '$', options);
    if (kind != value::text || parts.empty() || parts.back().kind != value::text) {
      parts.push_back({.kind = kind});
    }
    if (kind == value::text) {
      parts.back().text += text[at];
    } else if (kind == value::field) {
      parts.back().text = text.substr(at + field_prefix.size(), length - field_prefix.size() - 1);
    }
    at += length;
  }
  return parts;
}

std::vector<std::string> argument_template::fill(const message& job) const {
  message_values values(job);
  std::vector<std::string> arguments;
  for (const word& parts : words_) {
    std::string& argument = arguments.emplace_back();
    for (const part& each : parts) {
      const std::string_view text = values.of(each.kind, each.text);
      // Before the copy is made: a body may be 512 MiB long, and there may be many placeholders.
      if (argument.size() + text.size() >= longest_argument()) {
        throw too_long_to_pass(job.body);
      }
      argument += text;
    }
  }
  return arguments;
}

void argument_template::require_fields_in(std::string_view body) const {
  for (const part& each : words_ | std::views::join) {
    if (each.kind == value::field) {
      static_cast<void>(record(body).at(each.text));
    }
  }
}

bool argument_template::uses(value wanted) const {
  return std::ranges::count(words_ | std::views::join, wanted, &part::kind) > 0;
}

bool argument_template::passes_the_body() const {
  return std::ranges::any_of(words_ | std::views::join, [](const part& each) {
    return each.kind != value::text && each.kind != value::seq;
  });
}

}  // namespace millrace::cli
