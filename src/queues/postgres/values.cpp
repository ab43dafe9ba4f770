#include "queues/postgres/values.hpp"

#include <millrace/queue.hpp>

namespace millrace::detail::postgres {
namespace {

using std::chrono::microseconds;
using namespace std::chrono_literals;

constexpr microseconds server_epoch =
    std::chrono::sys_days(2000y / std::chrono::January / 1).time_since_epoch();

void write_big_endian(std::string& out, std::size_t start, std::size_t size, std::uint64_t bits) {
  for (std::size_t i = start + size; i > start; bits >>= 8U) {
    out[--i] = static_cast<char>(bits);
  }
}

void append_big_endian(std::string& out, std::size_t size, std::uint64_t bits) {
  out.append(size, '\0');
  write_big_endian(out, out.size() - size, size, bits);
}

/// Takes the parts of an array or a composite from the front.
class reader {
 public:
  explicit reader(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(std::size_t size) {
    if (size > rest_.size()) {
      throw queue_error("PostgreSQL sent a value that is cut short");
    }
    const std::string_view front = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return front;
  }

  std::int64_t word() { return field(take(4)).integer(); }

  field value() {
    const std::int64_t size = word();
    return size < 0 ? field() : field(take(static_cast<std::size_t>(size)));
  }

 private:
  std::string_view rest_;
};

}  // namespace

void parameters::append(std::string& out, bool value) {
  append_big_endian(out, 1, value ? 1 : 0);
}

void parameters::append(std::string& out, std::int32_t value) {
  append_big_endian(out, 4, static_cast<std::uint32_t>(value));
}

void parameters::append(std::string& out, std::int64_t value) {
  append_big_endian(out, 8, static_cast<std::uint64_t>(value));
}

void parameters::append(std::string& out, std::string_view text) {
  out += text;
}

void parameters::append(std::string& out, blob value) {
  out += value.bytes;
}

void parameters::append(std::string& out, wall_time moment) {
  append(out, (std::chrono::ceil<microseconds>(moment.time_since_epoch()) - server_epoch).count());
}

// For ever becomes a century, whose end a wall_time can still hold.
void parameters::append(std::string& out, interval length) {
  const auto bounded = std::min<std::chrono::nanoseconds>(length.length(), std::chrono::years(100));
  append(out, std::chrono::ceil<microseconds>(bounded).count());
  out.append(8, '\0');  // Days and months.
}

std::string parameters::array_header(std::uint32_t element_type, std::size_t count) {
  std::string out;
  // Dimensions, whether it has NULLs, the type, the length and the first index.
  for (const std::size_t word : std::initializer_list<std::size_t>{1, 0, element_type, count, 1}) {
    append_big_endian(out, 4, word);
  }
  return out;
}

std::size_t parameters::begin_element(std::string& out) {
  out.append(4, '\0');
  return out.size();
}

void parameters::end_element(std::string& out, std::size_t start) {
  write_big_endian(out, start - 4, 4, out.size() - start);
}

std::int64_t field::integer() const {
  const bool is_negative = !bytes_.empty() && static_cast<signed char>(bytes_[0]) < 0;
  std::uint64_t bits = is_negative ? UINT64_MAX : 0;
  for (const char byte : bytes_) {
    bits = bits << 8U | static_cast<unsigned char>(byte);
  }
  return static_cast<std::int64_t>(bits);
}

std::optional<wall_time> field::time() const {
  if (is_null_) {
    return std::nullopt;
  }
  constexpr microseconds farthest = std::chrono::years(250);  // It may be 'infinity'.
  return wall_time(std::clamp(microseconds(integer()), -farthest, farthest) + server_epoch);
}

std::vector<field> field::elements() const {
  std::vector<field> found;
  if (reader in(bytes_); !is_null_ && in.word() != 0) {
    in.take(8);  // Whether it has NULLs, and the type.
    const std::int64_t count = in.word();
    in.take(4);  // The first index.
    for (std::int64_t i = 0; i < count; ++i) {
      found.push_back(in.value());
    }
  }
  return found;
}

std::vector<std::int64_t> field::integers() const {
  std::vector<std::int64_t> found;
  for (const field& each : elements()) {
    found.push_back(each.integer());
  }
  return found;
}

std::vector<field> field::members() const {
  reader in(bytes_);
  std::vector<field> found(static_cast<std::uint16_t>(in.word()));
  for (field& each : found) {
    in.take(4);  // Its type.
    each = in.value();
  }
  return found;
}

}  // namespace millrace::detail::postgres
