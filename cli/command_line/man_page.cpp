// millrace_man_page TEMPLATE OUTPUT: writes the man page, as a step of the build. It copies the
// template, and fills in the lines @synopsis@, @common_options@ and @subcommands@.

#include <algorithm>
#include <cctype>
#include <fstream>
#include <iostream>
#include <map>
#include <regex>
#include <sstream>
#include <string>

#include <fmt/core.h>

#include "command_line/subcommands.hpp"

namespace millrace::cli {
namespace {

/// A line that roff shows as it is, with dashes and quotes that can be pasted into a shell.
std::string escaped(std::string_view line) {
  const std::map<char, std::string> escapes{{'\\', "\\e"}, {'-', "\\-"}, {'\'', "\\(aq"}};
  std::string roff = line.starts_with('.') ? "\\&" : "";
  for (const char c : line) {
    roff += escapes.contains(c) ? escapes.at(c) : std::string(1, c);
  }
  return roff;
}

/// As escaped, with options in bold and the names of values in italics.
std::string highlighted(std::string_view line) {
  static const std::regex option_name(R"(\\-\\-[a-z]+(\\-[a-z]+)*)");
  static const std::regex value_name(
      R"(\b(ARG|COMMAND|DATE|FILE|ID|OPTION|QUEUE|RATE|SHELL|SIZE|TIME)\b)");
  return std::regex_replace(std::regex_replace(escaped(line), value_name, R"(\fI$&\fR)"),
                            option_name, R"(\fB$&\fR)");
}

std::string paragraphs(std::string_view text) {
  std::string roff = text.empty() ? "" : ".PP\n";
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    roff += (line.empty() ? ".PP" : highlighted(line)) + '\n';
  }
  return roff;
}

std::string examples(std::string_view text) {
  return text.empty() ? "" : fmt::format(".PP\nExamples:\n.nf\n{}\n.fi\n", escaped(text));
}

std::string tag_of(const option& shown) {
  if (shown.is_positional()) {
    return fmt::format(R"(\fI{}\fR)", shown.name);
  }
  std::string tag = fmt::format(R"(\fB{}\fR)", escaped(shown.name));
  if (!shown.short_name.empty()) {
    tag = fmt::format(R"(\fB{}\fR, {})", escaped(shown.short_name), tag);
  }
  return shown.value.empty() ? tag : fmt::format(R"({} \fI{}\fR)", tag, escaped(shown.value));
}

std::string option_list(const std::vector<option>& options) {
  std::string roff;
  for (const option& each : options) {
    if (each.is_borrowed) {
      continue;
    }
    const std::string by_default =
        each.by_default.empty() ? "" : "; by default, " + each.by_default;
    roff += fmt::format(".TP\n{}\n{}.\n", tag_of(each), highlighted(each.summary + by_default));
    if (!each.details.empty()) {
      roff += highlighted(each.details) + '\n';
    }
  }
  return roff;
}

std::string positionals(const std::vector<option>& options) {
  std::string usage;
  for (const option& each : options) {
    if (each.is_positional()) {
      const std::string name = each.name + (each.repeatable ? "..." : "");
      usage += each.required ? " " + name : " [" + name + "]";
    }
  }
  return usage;
}

/// A line for each command that can be run. `path` is the words that name `shown`.
std::string synopsis(const command& shown, const std::string& path,
                     const std::vector<option>& common) {
  if (!shown.subcommands.empty()) {
    std::string roff;
    for (const command& each : shown.subcommands) {
      roff += synopsis(each, path + " " + each.name, common);
    }
    return roff;
  }
  std::string usage = (shown.takes_queue ? positionals(common) : "") + positionals(shown.options);
  if (shown.takes_queue || !std::ranges::all_of(shown.options, &option::is_positional)) {
    usage += " [OPTION...]";
  }
  if (shown.program != nullptr) {
    usage += fmt::format(" {}", program_usage);
  }
  return fmt::format("\\fB{}\\fR{}\n", path, highlighted(usage));
}

std::string description(const command& shown) {
  const command_text& text = shown.text;
  std::string roff = highlighted(text.summary) + ".\n" + paragraphs(text.notes) +
                     paragraphs(text.details) + option_list(shown.options) +
                     examples(text.examples);
  for (const command& each : shown.subcommands) {
    roff += fmt::format(".SS {} {}\n{}", shown.name, each.name, description(each));
  }
  return roff;
}

std::string sections(const std::vector<command>& subcommands) {
  std::string roff;
  for (const command& each : subcommands) {
    std::string title = each.name;
    std::ranges::transform(title, title.begin(),
                           [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
    roff += fmt::format(".SH {}\n{}", title, description(each));
  }
  return roff;
}

void fill_in(std::istream& from, std::ostream& to) {
  invocation defaults;
  const auto [common, root] = millrace_syntax(defaults);
  const std::map<std::string, std::string> parts{{"@synopsis@", synopsis(root, root.name, common)},
                                                 {"@common_options@", option_list(common)},
                                                 {"@subcommands@", sections(root.subcommands)}};
  for (std::string line; std::getline(from, line);) {
    to << (parts.contains(line) ? parts.at(line) : line + '\n');
  }
}

}  // namespace
}  // namespace millrace::cli

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: millrace_man_page TEMPLATE OUTPUT\n";
    return 2;
  }
  std::ifstream from(argv[1]);
  std::ofstream to(argv[2]);
  millrace::cli::fill_in(from, to);
  if (!from.eof() || !to.flush()) {
    std::cerr << "can't make " << argv[2] << " from " << argv[1] << '\n';
    return 1;
  }
}
