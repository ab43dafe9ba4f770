#include "secret_finder.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <string>

namespace millrace::cli {
namespace {

constexpr std::size_t none = std::string_view::npos;
constexpr std::string_view name_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_% ";

/// In lower case, with percent escapes undone and no spaces.
std::string normalised(std::string_view name) {
  std::string plain;
  for (std::size_t at = 0; at < name.size(); ++at) {
    auto letter = static_cast<unsigned char>(name[at]);
    if (letter == '%' && at + 2 < name.size()) {
      const char* const digits = name.data() + at + 1;
      at += std::from_chars(digits, digits + 2, letter, 16).ptr == digits + 2 ? 2 : 0;
    }
    if (letter != ' ') {
      plain += static_cast<char>(std::tolower(letter));
    }
  }
  return plain;
}

bool names_a_secret(std::string_view name) {
  // The first covers sslpassword.
  constexpr std::array endings{"password", "oauth_client_secret", "scram_client_key",
                               "scram_server_key"};
  const std::string plain = normalised(name);
  return std::ranges::any_of(endings, [&](const char* each) { return plain.ends_with(each); });
}

bool starts_with_parameter(std::string_view text) {
  const std::size_t name_end = text.find_first_not_of(name_characters);
  return name_end != none && name_end > 0 && text[name_end] == '=';
}

// An & that starts no parameter is one that the user forgot to encode.
std::size_t end_of_value(std::string_view text, std::size_t start) {
  std::size_t end = text.find('&', start);
  while (end != none && !starts_with_parameter(text.substr(end + 1))) {
    end = text.find('&', end + 1);
  }
  return std::min(end, text.size());
}

// It asks for no scheme, since libpq's "host=db password=x" is an easy thing to give for a queue.
void add_parameters(std::string_view text, std::vector<secret>& found) {
  for (std::size_t equals = text.find('='); equals != none; equals = text.find('=', equals + 1)) {
    const std::size_t before = text.substr(0, equals).find_last_not_of(name_characters);
    const std::size_t name = before == none ? 0 : before + 1;
    if (names_a_secret(text.substr(name, equals - name))) {
      const std::size_t end = end_of_value(text, equals + 1);
      found.push_back({text.substr(equals + 1, end - equals - 1), text.substr(name, end - name)});
      equals = end - 1;
    }
  }
}

/// Whether each port of "a:1,[::1]:2,b" is a number.
bool has_sound_ports(std::string_view hosts) {
  bool in_brackets = false;
  bool in_port = false;
  for (const char each : hosts) {
    if (in_port && each != ',' && std::isdigit(static_cast<unsigned char>(each)) == 0) {
      return false;
    }
    in_brackets = each == '[' || (in_brackets && each != ']');
    in_port = in_port ? each != ',' : each == ':' && !in_brackets;
  }
  return true;
}

/// `rest` is what follows "://". If it is in any doubt, its "query" may be part of a password.
std::string_view without_sound_query(std::string_view rest) {
  const std::size_t path = rest.find('/');
  const std::size_t query = rest.find('?', path);
  if (query == none || !starts_with_parameter(rest.substr(query + 1))) {
    return rest;
  }
  const std::string_view authority = rest.substr(0, path);
  const std::size_t at = authority.rfind('@');
  return has_sound_ports(authority.substr(at == none ? 0 : at + 1)) ? rest.substr(0, query) : rest;
}

// Only libpq allows an @ in a query.
bool ends_with_postgres_scheme(std::string_view text) {
  const std::size_t longest = std::string_view("postgresql").size();
  const std::string plain = normalised(text.substr(text.size() - std::min(text.size(), longest)));
  return plain.ends_with("postgres") || plain.ends_with("postgresql");
}

void add_user_passwords(std::string_view text, std::vector<secret>& found) {
  for (std::size_t mark = text.find("://"); mark != none; mark = text.find("://", mark + 1)) {
    std::string_view rest = text.substr(mark + 3);
    if (ends_with_postgres_scheme(text.substr(0, mark))) {
      rest = without_sound_query(rest);
    }
    const std::size_t colon = rest.find(':');
    // The user may have meant either: libpq stops at the first.
    for (const std::size_t at : {rest.find('@', colon), rest.rfind('@')}) {
      if (at != none && colon < at) {
        found.push_back(
            {rest.substr(colon + 1, at - colon - 1), rest.substr(colon, at - colon + 1)});
      }
    }
  }
}

}  // namespace

std::vector<secret> secrets_in(std::string_view text) {
  std::vector<secret> found;
  add_user_passwords(text, found);
  add_parameters(text, found);
  std::erase_if(found, [](const secret& each) { return each.value.empty(); });
  return found;
}

}  // namespace millrace::cli
