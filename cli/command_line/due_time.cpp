#include "command_line/due_time.hpp"

#include <ctime>
#include <regex>
#include <set>
#include <string>

#include <fmt/core.h>

#include "command_line/values.hpp"

namespace millrace::cli {
namespace {

namespace chrono = std::chrono;
using namespace std::chrono_literals;

[[noreturn]] void refuse_time(const argument& given, std::string_view cause) {
  throw usage_error(fmt::format("{}: \"{}\" {}", given.option, given.text, cause));
}

[[noreturn]] void refuse_as_too_far(const argument& given) {
  refuse_time(given, "is too far off: a message must be due within 100 years");
}

/// The fields of a DATE. strptime can't tell a bad field from a bad form, and takes "30-1-2".
class date_fields {
 public:
  explicit date_fields(const argument& given) : given_(given) {
    static const std::regex form(R"((\d{4})-(\d\d)-(\d\d))"
                                 R"((?:[Tt ](\d\d):(\d\d)(?::(\d\d)(?:[.,](\d{1,30}))?)?)"
                                 R"((?: ?([Zz]|([-+])(\d\d)(?::?(\d\d))?))?)?)");
    if (!std::regex_match(given.text, match_, form)) {
      refuse_time(given,
                  "is not an ISO 8601 time, such as 2030-03-01, 2030-03-01T09:30 or "
                  "2030-03-01T09:30:00+01:00");
    }
  }

  /// What a clock in its zone shows, as if that were UTC.
  [[nodiscard]] chrono::sys_seconds clock_reading() const {
    const chrono::year_month_day date = chrono::year(number(year)) / number(month) / number(day);
    if (!date.ok()) {
      refuse_time(given_, "is impossible: the calendar has no such date");
    }
    if (number(hour) > 23 || number(minute) > 59 || number(second) > 59) {
      refuse_time(given_, "is impossible: a time of day is from 00:00:00 to 23:59:59");
    }
    return chrono::sys_days(date) + chrono::hours(number(hour)) + chrono::minutes(number(minute)) +
           chrono::seconds(number(second));
  }

  [[nodiscard]] chrono::nanoseconds part_of_a_second() const {
    return chrono::nanoseconds(std::stol((match_.str(fraction) + "000000000").substr(0, 9)));
  }

  [[nodiscard]] bool has_zone() const { return match_[zone].matched; }

  [[nodiscard]] chrono::minutes offset() const {
    if (number(zone_hours) > 23 || number(zone_minutes) > 59) {
      refuse_time(given_, "is impossible: no zone has such an offset");
    }
    const chrono::minutes size((60 * number(zone_hours)) + number(zone_minutes));
    return match_[sign] == "-" ? -size : size;
  }

 private:
  enum field : std::size_t {
    year = 1,
    month,
    day,
    hour,
    minute,
    second,
    fraction,
    zone,
    sign,
    zone_hours,
    zone_minutes
  };

  [[nodiscard]] int number(field which) const {
    return match_[which].matched ? std::stoi(match_.str(which)) : 0;
  }

  const argument& given_;
  std::smatch match_;
};

chrono::seconds local_offset_at(chrono::sys_seconds time) {
  const std::time_t seconds = time.time_since_epoch().count();
  std::tm fields{};
  ::localtime_r(&seconds, &fields);
  return chrono::seconds(fields.tm_gmtoff);
}

// mktime would silently move a time that is skipped, and choose for one that is repeated.
chrono::seconds local_offset_for(chrono::sys_seconds clock_reading, const argument& given) {
  ::tzset();
  std::set<chrono::seconds> possible;
  for (const chrono::hours side : {-24h, 0h, 24h}) {
    const chrono::seconds offset = local_offset_at(clock_reading + side);
    if (local_offset_at(clock_reading - offset) == offset) {
      possible.insert(offset);
    }
  }
  if (possible.empty()) {
    refuse_time(given, "does not exist in the local zone, whose clocks skip it as they go forward");
  }
  if (possible.size() > 1) {
    refuse_time(given,
                "is ambiguous in the local zone, whose clocks repeat it as they go back; add Z or "
                "an offset");
  }
  return *possible.begin();
}

}  // namespace

interval parse_delay(const argument& given) {
  const interval delay = parse_duration(given);
  if (delay == interval::forever()) {
    refuse_as_too_far(given);
  }
  return delay;
}

chrono::system_clock::time_point parse_due_date(const argument& given) {
  const date_fields fields(given);
  const chrono::sys_seconds reading = fields.clock_reading();
  const chrono::sys_seconds time =
      reading - (fields.has_zone() ? fields.offset() : local_offset_for(reading, given));
  // In seconds, since the clock's own unit spans only a few centuries.
  if (time >= chrono::floor<chrono::seconds>(chrono::system_clock::now()) + chrono::years(100)) {
    refuse_as_too_far(given);
  }
  if (time < chrono::sys_seconds()) {
    return {};
  }
  return chrono::ceil<chrono::system_clock::duration>(time + fields.part_of_a_second());
}

}  // namespace millrace::cli
