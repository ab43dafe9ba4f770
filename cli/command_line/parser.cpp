#include "command_line/parser.hpp"

#include <algorithm>
#include <sstream>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "command_line/subcommands.hpp"

namespace millrace::cli {
namespace {

/// It leaves out which options exclude each other: the lists would bury the descriptions.
class plain_formatter : public CLI::Formatter {
  std::string make_option_opts(const CLI::Option* shown) const override {
    const std::string all = Formatter::make_option_opts(shown);
    return all.substr(0, all.find(" Excludes:"));
  }
};

class formatter_with_program final : public plain_formatter {
  std::string make_usage(const CLI::App* app, std::string name) const override {
    std::string usage = Formatter::make_usage(app, std::move(name));
    return usage.insert(usage.rfind('\n'), fmt::format(" {}", program_usage));
  }
};

CLI::Option& add_by_kind(CLI::App& app, const option& wanted) {
  const std::string names =
      wanted.short_name.empty() ? wanted.name : wanted.short_name + "," + wanted.name;
  if (wanted.value.empty() && !wanted.is_positional()) {
    return *app.add_flag_callback(names, [&wanted] { wanted.set({.option = wanted.name}); });
  }
  const auto set = [&wanted](const std::string& text) { wanted.set({wanted.name, text}); };
  CLI::Option* const added =
      wanted.repeatable
          ? app.add_option(names)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)->each(set)
          : app.add_option_function<std::string>(names, set);
  if (wanted.repeatable && wanted.is_positional()) {
    added->expected(1, -1)->allow_extra_args();
  }
  return *added->type_name(wanted.value);
}

void add_option(CLI::App& app, const option& wanted) {
  CLI::Option& added = add_by_kind(app, wanted);
  added.required(wanted.required);
  added.description(wanted.by_default.empty()
                        ? wanted.summary
                        : fmt::format("{} [{}]", wanted.summary, wanted.by_default));
  if (!wanted.heading.empty()) {
    added.group(wanted.heading);
  }
  for (const std::string& other : wanted.excludes) {
    added.excludes(app.get_option(other));
  }
}

std::string footer_of(const command_text& text) {
  if (text.examples.empty()) {
    return std::string(text.notes);
  }
  return fmt::format("{}{}Examples:\n{}", text.notes, text.notes.empty() ? "" : "\n\n",
                     text.examples);
}

// CLI11 reads a word in brackets as a list. "[]" would pass for no ID, and so for every one.
void refuse_empty_lists(const CLI::App& app) {
  for (const CLI::Option* given : app.parse_order()) {
    if (given->count() == 0) {
      throw usage_error(given->get_name() + ": the list is empty");
    }
  }
}

/// `app` refers to `wanted` and `common` from then on.
void configure(CLI::App& app, const command& wanted, const std::vector<option>& common) {
  app.description(std::string(wanted.text.summary))->footer(footer_of(wanted.text));
  app.callback([&app, &wanted] {
    refuse_empty_lists(app);
    if (wanted.finish) {
      wanted.finish();
    }
  });
  app.formatter(wanted.program != nullptr ? std::make_shared<formatter_with_program>()
                                          : std::make_shared<plain_formatter>());
  if (wanted.takes_queue) {
    for (const option& each : common) {
      add_option(app, each);
    }
  }
  for (const option& each : wanted.options) {
    add_option(app, each);
  }
  if (!wanted.subcommands.empty()) {
    app.require_subcommand(1);
  }
  for (const command& each : wanted.subcommands) {
    configure(*app.add_subcommand(each.name), each, common);
  }
}

/// Null unless `root` has a subcommand of this name that runs a program.
std::vector<std::string>* program_of(const command& root, const std::string& name) {
  const auto found = std::ranges::find(root.subcommands, name, &command::name);
  return found != root.subcommands.end() ? found->program : nullptr;
}

// CLI11 never sees the program, because it gives meanings to words such as {} and [a,b].
void take_program(std::vector<std::string>& words, const command& root) {
  const auto dashes = std::ranges::find(words, "--");
  if (dashes == words.end()) {
    return;
  }
  if (std::vector<std::string>* const program = program_of(root, words.front())) {
    program->assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
}

// CLI11 would take the next word for the value of `--key=`.
void refuse_empty_values(const std::vector<std::string>& words) {
  for (const std::string& word : words) {
    if (word == "--") {
      return;
    }
    if (word.starts_with("--") && word.find('=') == word.size() - 1) {
      throw usage_error(word.substr(0, word.size() - 1) + ": the value is empty");
    }
  }
}

// The innermost subcommand that was named, with the words that lead to it.
std::string path_to_subcommand(const CLI::App& app) {
  const auto chosen = app.get_subcommands();
  return app.get_name() + (chosen.empty() ? "" : " " + path_to_subcommand(*chosen.front()));
}

usage_error explained(std::string cause, const CLI::App& app, const command& root) {
  std::vector<std::string> unexpected = app.remaining(true);
  std::erase(unexpected, "--");
  if (!unexpected.empty()) {
    cause = fmt::format("unexpected argument \"{}\"", unexpected.front());
    const auto chosen = app.get_subcommands();
    if (!chosen.empty() && program_of(root, chosen.front()->get_name()) != nullptr &&
        !unexpected.front().starts_with('-')) {
      cause += "; the command goes after --";
    } else if (unexpected.front().starts_with("-P") || unexpected.front().starts_with("-j")) {
      cause += "; --threads says how many jobs run at once";
    }
  }
  return usage_error(fmt::format("{} (see {} --help)", cause, path_to_subcommand(app)));
}

}  // namespace

invocation parse_command_line(own_arguments arguments) {
  invocation asked;
  const auto [common_options, root] = millrace_syntax(asked);
  std::vector<std::string> words(arguments.begin() + (arguments.empty() ? 0 : 1), arguments.end());
  take_program(words, root);
  refuse_empty_values(words);

  CLI::App app("", root.name);
  app.set_version_flag("--version", root.name + " " MILLRACE_VERSION);
  configure(app, root, common_options);
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    app.exit(request, text, text);
    return {.chosen = action::print_text, .text = text.str()};
  } catch (const CLI::ParseError& error) {
    throw explained(error.what(), app, root);
  } catch (const usage_error& error) {
    throw explained(error.what(), app, root);
  }
  return asked;
}

}  // namespace millrace::cli
