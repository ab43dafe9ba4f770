#include "command_line.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <sstream>
#include <stdexcept>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "help.hpp"
#include "io/console.hpp"
#include "io/log.hpp"
#include "text.hpp"

namespace millrace::cli {
namespace {

constexpr std::size_t most_threads = 10'000;
constexpr std::size_t default_ceiling = 64;

/// Everything that the arguments can set.
struct settings {
  queue_access access;
  push_request pushing;
  work_request working;
  std::size_t ceiling = default_ceiling;
  bool json = false;
  bool null = false;
};

[[noreturn]] void refuse(const std::string& flag, std::string_view wanted, std::string_view got) {
  throw CLI::ValidationError(flag, fmt::format("expected {}, not \"{}\"", wanted, got));
}

// Decimal digits only, where CLI11 would read 010 as eight and -1 as a very large number.
template <class Number>
Number whole_number(const std::string& flag, const std::string& text, Number least, Number most) {
  Number value = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, value);
  if (error != std::errc() || stop != end || value < least || value > most) {
    refuse(flag, fmt::format("a whole number from {} to {}", least, most), text);
  }
  return value;
}

// A number times its unit. CLI11's own reader takes a bare "s" for zero, and "1e999" for a number.
double amount(const std::string& flag, const std::string& text,
              const std::map<std::string, double>& units, std::string_view wanted) {
  double number = 0;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  const auto unit = units.find(CLI::ignore_case(std::string(stop, end)));
  if (error != std::errc() || unit == units.end() || !std::isfinite(number) || number < 0) {
    refuse(flag, wanted, text);
  }
  return number * unit->second;
}

interval duration(const std::string& flag, const std::string& text) {
  return std::chrono::duration<double, std::milli>(amount(
      flag, text,
      {{"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"min", 60e3}, {"h", 3600e3}, {"d", 86400e3}},
      "a duration such as 250ms, 30s, 5m or 2h"));
}

std::size_t size(const std::string& flag, const std::string& text) {
  constexpr std::string_view wanted = "a size from 1 to 512MiB, such as 4096, 64KiB or 16MiB";
  const double bytes = amount(flag, text,
                              {{"", 1},
                               {"b", 1},
                               {"kb", 1e3},
                               {"mb", 1e6},
                               {"k", 0x1p10},
                               {"kib", 0x1p10},
                               {"m", 0x1p20},
                               {"mib", 0x1p20}},
                              wanted);
  if (bytes < 1 || bytes > 512 * 0x1p20) {
    refuse(flag, wanted, text);
  }
  return static_cast<std::size_t>(bytes);
}

CLI::Option* add(CLI::App& app, const std::string& flag, const char* kind, const std::string& about,
                 const std::function<void(const std::string& flag, const std::string& text)>& set) {
  return app
      .add_option_function<std::string>(
          flag, [=](const std::string& text) { set(flag, text); }, about)
      ->type_name(kind);
}

void add_duration(CLI::App& app, const std::string& flag, interval& value, std::string_view about) {
  add(app, flag, "TIME", fmt::format("{} [{}]", about, duration_text(value)),
      [&value](auto& name, auto& text) { value = duration(name, text); });
}

template <class Number>
CLI::Option* add_number(CLI::App& app, const std::string& flag, Number& value, Number least,
                        Number most, std::string_view about) {
  return add(app, flag, "N", fmt::format("{} [{}]", about, value),
             [&value, least, most](auto& name, auto& text) {
               value = whole_number(name, text, least, most);
             });
}

CLI::App& add_queue_command(CLI::App& parent, const char* name, const char* about,
                            queue_access& access) {
  CLI::App& app = *parent.add_subcommand(name, about)->footer("");
  app.add_option("QUEUE", access.address, "A file, or a broker's address")
      ->required()
      ->type_name("");
  app.add_flag_callback("-q,--quiet", log::be_quiet, "Report only warnings and errors");
  const std::string group = "Queue options";
  add(app, "--max-message-size", "SIZE", "The longest body allowed [16MiB]",
      [&](auto& flag, auto& text) { access.options.max_message_size = size(flag, text); })
      ->group(group);
  app.add_flag_callback(
         "--no-sync", [&] { access.options.sync = false; },
         "Faster file queue; a power cut may undo changes")
      ->group(group);
  app.add_option("--password-file", access.password_file, "Holds the broker's password")
      ->type_name("FILE")
      ->group(group);
  app.add_option("--ca-file", access.options.ca_file, "The authorities to trust for TLS, as PEM")
      ->type_name("FILE")
      ->group(group);
  return app;
}

CLI::App& add_push(CLI::App& root, settings& to) {
  CLI::App& app = add_queue_command(root, "push", "Add one message a line", to.access);
  push_request& request = to.pushing;
  app.footer(help::push);
  app.add_option("FILE", request.file, "What to read [standard input]")->type_name("");
  CLI::Option* const null = app.add_flag_callback(
      "-0,--null", [&] { request.division = framing::null; },
      "Messages end with NUL, and are kept exactly");
  app.add_flag_callback(
         "--whole", [&] { request.division = framing::whole; }, "All of the input is one message")
      ->excludes(null);
  app.add_option("--header", "A header for each message; may be repeated")
      ->type_name("NAME=VALUE")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->each([&](const std::string& text) {
        const std::size_t equals = text.find('=');
        if (equals == 0 || equals == std::string::npos) {
          throw CLI::ValidationError(fmt::format("expected NAME=VALUE, not \"{}\"", text));
        }
        request.headers[text.substr(0, equals)] = text.substr(equals + 1);
      });
  return app;
}

std::string listening_address(const std::string& flag, const std::string& text) {
  const std::size_t colon = text.rfind(':');
  if (colon == 0 || colon == std::string::npos || text.find(',') != std::string::npos) {
    refuse(flag, "HOST:PORT, such as 127.0.0.1:9090", text);
  }
  static_cast<void>(whole_number(flag + " port", text.substr(colon + 1), 0, 65535));
  return text;
}

CLI::App& add_work(CLI::App& root, settings& to) {
  CLI::App& app = add_queue_command(root, "work", "Run a command once for each message", to.access);
  work_request& request = to.working;
  app.footer(help::work);
  add(app, "--threads", "N|auto", "The most jobs at once [the number of CPUs]",
      [&](auto& flag, auto& text) {
        request.adaptive = text == "auto";
        if (!request.adaptive) {
          request.threads = whole_number<std::size_t>(flag, text, 1, most_threads);
        }
      });
  CLI::Option* const ceiling = add_number<std::size_t>(
      app, "--max-threads", to.ceiling, 2, most_threads, "The ceiling for --threads auto");
  add_number<std::size_t>(app, "--queue-capacity", request.queue_capacity, 0, 1'000'000,
                          "Messages to hold beyond those running");
  add_number(app, "--max-attempts", request.consuming.max_attempts, 1U, 1'000'000'000U,
             "Attempts before a dead letter");
  add_duration(app, "--backoff", request.consuming.backoff, "The first delay before a retry");
  add_duration(app, "--max-backoff", request.consuming.max_backoff,
               "Where the delay stops doubling");
  add(app, "--timeout", "TIME", "The longest that a job may run [no limit]",
      [&](auto& flag, auto& text) {
        const interval limit = duration(flag, text);
        request.limits.timeout = limit == interval() ? interval::forever() : limit;
      });
  add_duration(app, "--linger", request.limits.linger, "Time for what a job leaves running");
  add_duration(app, "--grace", request.consuming.grace, "Time for jobs to finish after a stop");
  add_duration(app, "--kill-after", request.limits.kill_after, "Time from SIGTERM to SIGKILL");
  app.add_flag("--until-empty", request.consuming.until_empty,
               "End when nothing is ready, delayed or in flight");
  add(app, "--metrics", "HOST:PORT", "Serve Prometheus metrics there",
      [&](auto& flag, auto& text) { request.metrics_address = listening_address(flag, text); });
  app.callback([&request, &to, ceiling] {
    if (request.command.empty()) {
      throw CLI::ValidationError("a command is required, after --");
    }
    if (request.adaptive) {
      request.threads = to.ceiling;
    } else if (ceiling->count() > 0) {
      throw CLI::ValidationError("--max-threads", "it goes with --threads auto");
    }
  });
  return app;
}

std::function<int()> printing(std::string text) {
  return [text = std::move(text)] {
    print(text);
    return exit_success;
  };
}

// The innermost subcommand that was named, with the words that lead to it.
std::string path_to_subcommand(const CLI::App& app) {
  const auto chosen = app.get_subcommands();
  return app.get_name() + (chosen.empty() ? "" : " " + path_to_subcommand(*chosen.front()));
}

std::string explanation(const CLI::App& root, const CLI::ParseError& error) {
  std::string text = error.what();
  const std::vector<std::string> unexpected = root.remaining(true);
  const std::string path = path_to_subcommand(root);
  if (!unexpected.empty()) {
    text = fmt::format("unexpected argument \"{}\"", unexpected.front());
    if (path == "millrace work" && !unexpected.front().starts_with('-')) {
      text += "; the command goes after --";
    }
  }
  return fmt::format("{} (see {} --help)", text, path);
}

class usage_formatter final : public CLI::Formatter {
  std::string make_usage(const CLI::App* app, std::string name) const override {
    std::string usage = Formatter::make_usage(app, std::move(name));
    return app->get_name() == "work" ? usage.insert(usage.rfind('\n'), " -- COMMAND [ARG...]")
                                     : usage;
  }
};

}  // namespace

std::function<int()> parse_command_line(own_arguments arguments) {
  settings to;
  std::vector<std::string> words(arguments.begin() + (arguments.empty() ? 0 : 1), arguments.end());
  // The command is cut off here because CLI11 gives meanings to words such as {} and [a,b].
  if (const auto dashes = std::ranges::find(words, "--");
      dashes != words.end() && words.front() == "work") {
    to.working.command.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }

  CLI::App root(help::about, "millrace");
  root.formatter(std::make_shared<usage_formatter>());
  root.set_version_flag("--version", "millrace " MILLRACE_VERSION);
  root.require_subcommand(1)->footer(help::overview);
  const CLI::App& pushing = add_push(root, to);
  const CLI::App& working = add_work(root, to);
  CLI::App& counting = add_queue_command(root, "status", "Count the messages", to.access);
  counting.footer(help::status)->add_flag("--json", to.json, "Print one JSON object");
  CLI::App& dead = *root.add_subcommand("dead", "List, retry or purge the dead letters");
  dead.require_subcommand(1)->footer(help::dead);
  CLI::App& listing = add_queue_command(dead, "list", "Show each, with its reason", to.access);
  listing.add_flag("-0,--null", to.null, "Print only the exact bodies, each ended by NUL")
      ->excludes(listing.add_flag("--json", to.json, "Print a JSON array"));
  const CLI::App& retrying =
      add_queue_command(dead, "retry", "Make them all ready again", to.access);
  const CLI::App& purging = add_queue_command(dead, "purge", "Delete them all", to.access);
  root.add_subcommand("demo", "Kill a worker, and count what was lost")->footer(help::demo);

  try {
    root.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& request) {
    std::ostringstream text;
    root.exit(request, text, text);
    return printing(text.str());
  } catch (const CLI::ParseError& error) {
    throw std::runtime_error(explanation(root, error));
  }

  if (pushing.parsed()) {
    return [=] { return push(to.access, to.pushing); };
  }
  if (working.parsed()) {
    return [=] { return work(to.access, to.working, arguments); };
  }
  if (counting.parsed()) {
    return [=] { return status(to.access, to.json); };
  }
  if (listing.parsed()) {
    const dead_format plain = to.null ? dead_format::bodies : dead_format::text;
    return [=] { return list_dead(to.access, to.json ? dead_format::json : plain); };
  }
  if (retrying.parsed()) {
    return [=] { return retry_dead(to.access); };
  }
  if (purging.parsed()) {
    return [=] { return purge_dead(to.access); };
  }
  return [=] { return demo(arguments); };
}

}  // namespace millrace::cli
