#include "queues/broker/address.hpp"

#include <algorithm>
#include <memory>

#include <uriparser/Uri.h>

#include "queues/broker/number.hpp"
#include "queues/scheme.hpp"

namespace millrace::detail {
namespace {

constexpr unsigned longest_heartbeat = 3600;

[[noreturn]] void refuse(const std::string& why) {
  throw queue_error("the broker's address is malformed: " + why);
}

[[noreturn]] void refuse_characters() {
  refuse(
      "it should read scheme://user:password@host:port/..., with a space or any of @ / ? # % [ ] "
      "in a name or password written as a percent-escape (%40 for @)");
}

std::string_view view(const UriTextRangeA& range) {
  return {range.first, range.afterLast};
}

std::string unescaped(std::string_view text) {
  std::string plain(text);
  const char* end = uriUnescapeInPlaceA(plain.data());
  plain.resize(static_cast<std::size_t>(end - plain.data()));
  return plain;
}

void read_parameters(const UriTextRangeA& query, const address_rules& rules,
                     broker_address& address) {
  UriQueryListA* first = nullptr;
  if (uriDissectQueryMallocExA(&first, nullptr, query.first, query.afterLast, URI_FALSE,
                               URI_BR_DONT_TOUCH) != URI_SUCCESS) {
    refuse_characters();
  }
  const std::unique_ptr<UriQueryListA, decltype(&uriFreeQueryListA)> owner(first,
                                                                           uriFreeQueryListA);
  for (const UriQueryListA* each = first; each != nullptr; each = each->next) {
    const std::string_view name = each->key;
    const std::string_view value = each->value != nullptr ? each->value : "";
    if (name == "heartbeat") {
      const unsigned seconds = to_number<unsigned>(value).value_or(0);
      if (seconds == 0 || seconds > longest_heartbeat) {
        refuse("heartbeat must be a number of seconds from 1 to " +
               std::to_string(longest_heartbeat));
      }
      address.heartbeat = std::chrono::seconds(seconds);
    } else if (std::ranges::count(rules.parameters, name) != 0) {
      address.parameters[std::string(name)] = value;
    } else {
      std::string known = "heartbeat";
      for (const std::string_view parameter : rules.parameters) {
        known.append(", ").append(parameter);
      }
      refuse("it has an unknown parameter; the known ones are: " + known);
    }
  }
}

}  // namespace

broker_address parse_address(std::string_view text, const address_rules& rules,
                             const queue_options& options) {
  UriUriA uri{};
  if (uriParseSingleUriExA(&uri, text.data(), text.data() + text.size(), nullptr) != URI_SUCCESS) {
    refuse_characters();
  }
  const std::unique_ptr<UriUriA, decltype(&uriFreeUriMembersA)> owner(&uri, uriFreeUriMembersA);
  // `user:12/34@host` is a valid address of the host `user`, with the password in its port and
  // path.
  const std::ptrdiff_t expected_at_signs = uri.userInfo.first != nullptr ? 1 : 0;
  if (std::ranges::count(text, '@') != expected_at_signs || uri.fragment.first != nullptr) {
    refuse_characters();
  }

  const std::string scheme = scheme_of(text);
  broker_address address{.tls = scheme == rules.tls_scheme, .host = unescaped(view(uri.hostText))};
  if (address.host.empty()) {
    refuse("it names no host");
  }

  address.port = address.tls ? rules.tls_port : rules.port;
  if (!view(uri.portText).empty()) {
    address.port = to_number<std::uint16_t>(view(uri.portText)).value_or(0);
    if (address.port == 0) {
      refuse("the port must be from 1 to 65535");
    }
  }

  const std::string_view login = view(uri.userInfo);
  const std::size_t colon = login.find(':');
  address.user = unescaped(login.substr(0, colon));
  if (!options.password.empty()) {
    address.password = options.password;
  } else if (colon != std::string_view::npos) {
    address.password = unescaped(login.substr(colon + 1));
  }

  for (const UriPathSegmentA* each = uri.pathHead; each != nullptr; each = each->next) {
    address.path += unescaped(view(each->text)) + (each->next != nullptr ? "/" : "");
  }
  if (uri.query.first != nullptr) {
    read_parameters(uri.query, rules, address);
  }

  const std::string host = uri.hostData.ip6 != nullptr ? "[" + address.host + "]" : address.host;
  address.printable = scheme + "://" + host + ":" + std::to_string(address.port);
  return address;
}

}  // namespace millrace::detail
