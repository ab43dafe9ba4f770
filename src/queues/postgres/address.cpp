#include "queues/postgres/address.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <memory>
#include <new>
#include <optional>

#include <libpq-fe.h>

namespace millrace::detail::postgres {
namespace {

using setting_map = std::map<std::string, std::string>;

constexpr std::string_view advice =
    "in a name, a password or a parameter, write @ as %40, / as %2F, & as %26 and % as %25";

queue_error malformed(std::string_view problem) {
  return queue_error("the PostgreSQL address is malformed: " + std::string(problem));
}

setting_map parse_uri(const std::string& uri, bool may_quote) {
  char* error = nullptr;
  const std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> parsed(
      PQconninfoParse(uri.c_str(), &error), PQconninfoFree);
  const std::unique_ptr<char, void (*)(void*)> owned(error, PQfreemem);
  if (!parsed && error == nullptr) {
    throw std::bad_alloc();
  }
  if (!parsed) {
    const std::string_view problem(error);
    const std::string start(problem.substr(0, problem.find_first_of(may_quote ? "\n" : ":\"\n")));
    throw malformed(may_quote ? start : start + "; " + std::string(advice));
  }
  setting_map settings;
  for (const PQconninfoOption* each = parsed.get(); each->keyword != nullptr; ++each) {
    if (each->val != nullptr) {
      settings[each->keyword] = each->val;
    }
  }
  return settings;
}

/// Removes the parameter that libpq would refuse from `uri`, and returns its encoded value.
std::optional<std::string> take_queue(std::string& uri) {
  constexpr std::string_view name = "queue=";
  std::optional<std::string> value;
  // As for libpq, a question mark in the user's name or password starts no query.
  const std::size_t authority = uri.find("://") + 3;
  const std::size_t mark = uri.find_first_of("@/", authority);
  std::size_t separator = uri.find('?', mark < uri.size() && uri[mark] == '@' ? mark : authority);
  while (separator < uri.size()) {
    const std::size_t start = separator + 1;
    const std::size_t end = std::min(uri.find('&', start), uri.size());
    if (uri.compare(start, name.size(), name) != 0) {
      separator = end;
    } else if (value) {
      throw malformed("it names more than one queue");
    } else {
      value = uri.substr(start + name.size(), end - start - name.size());
      uri.erase(start, end + 1 - start);
    }
  }
  return value;
}

// libpq would take the rest of such a password for a host, a port or a database, and name that in
// its errors.
void refuse_split_password(std::string_view text) {
  const std::string_view rest = text.substr(text.find("://") + 3);
  const std::size_t first = rest.find_first_of("@/");
  const std::string_view after = rest.substr(std::min(first, rest.size() - 1) + 1);
  const std::size_t stray = after.find('@');
  const bool is_in_a_parameter = after.find('?') < after.rfind('=', stray) &&
                                 after.rfind('=', stray) != std::string_view::npos;
  if (first != std::string_view::npos && stray != std::string_view::npos && !is_in_a_parameter) {
    throw malformed("it has an @ out of place; " + std::string(advice));
  }
}

bool may_have_password(std::string_view text) {
  std::string rest(text.substr(text.find("://") + 3));
  std::ranges::transform(rest, rest.begin(),
                         [](unsigned char c) { return static_cast<char>(std::tolower(c)); });
  const std::size_t at = rest.rfind('@');
  return (at != std::string::npos && rest.find(':') < at) ||
         std::ranges::any_of(std::array{"password", "secret", "scram", "%"}, [&](const char* word) {
           return rest.find(word) != std::string::npos;
         });
}

// With & or ; for ?, a parameter becomes part of a name that errors quote.
void refuse_misplaced_password(const setting_map& settings) {
  for (const auto& [keyword, value] : settings) {
    if (!keyword.ends_with("password") && value.find("password=") != std::string::npos) {
      throw malformed("its " + keyword +
                      " has a password in it; parameters start with ?, and & separates them");
    }
  }
}

}  // namespace

address parse_address(std::string_view text, const queue_options& options) {
  if (text.find('\0') != std::string_view::npos ||
      options.password.find('\0') != std::string::npos) {
    throw malformed("it, or its password, has a NUL");
  }
  std::string uri = "postgresql" + std::string(text.substr(text.find("://")));
  const std::optional<std::string> queue = take_queue(uri);
  if (!queue) {
    throw queue_error(
        "the PostgreSQL address names no queue, as postgresql://user@host/db?queue=orders does");
  }
  refuse_split_password(text);
  address parsed{
      .queue = parse_uri("postgresql:///?dbname=" + *queue, !may_have_password(text))["dbname"],
      .settings = parse_uri(uri, !may_have_password(text))};
  require_valid_name(parsed.queue);
  refuse_misplaced_password(parsed.settings);

  setting_map& settings = parsed.settings;
  if (!options.password.empty()) {
    settings["password"] = options.password;
  }
  if (!options.ca_file.empty()) {
    settings["sslrootcert"] = options.ca_file;
    settings.emplace("sslmode", "verify-full");
  }
  settings["client_encoding"] = "UTF8";
  // libpq's own defaults would wait for a silent server for hours.
  settings.insert({{"connect_timeout", "5"},
                   {"keepalives_idle", "30"},
                   {"keepalives_interval", "5"},
                   {"fallback_application_name", "millrace"}});
  return parsed;
}

void require_valid_name(std::string_view queue) {
  if (queue.empty() || queue.size() > max_queue_name_size ||
      queue.find('\0') != std::string_view::npos) {
    throw queue_error("a queue's name must have from 1 to " + std::to_string(max_queue_name_size) +
                      " bytes, and no NUL");
  }
}

}  // namespace millrace::detail::postgres
