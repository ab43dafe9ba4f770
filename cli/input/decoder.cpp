#include "input/decoder.hpp"

#include <array>
#include <cerrno>
#include <cstdint>
#include <stdexcept>

#include <iconv.h>

namespace millrace::cli {
namespace {

iconv_t open_converter(const std::string& encoding) {
  // What follows a slash would tell iconv to drop or replace characters.
  if (encoding.find('/') == std::string::npos) {
    if (iconv_t opened = ::iconv_open("UTF-8", encoding.c_str());
        reinterpret_cast<std::intptr_t>(opened) != -1) {
      return opened;
    }
  }
  throw std::runtime_error("iconv does not know the encoding " + encoding);
}

}  // namespace

void decoder::closer::operator()(void* converter) const {
  ::iconv_close(converter);
}

decoder::decoder(const std::string& encoding) : converter_(open_converter(encoding)) {}

bool decoder::convert(std::string_view bytes,
                      const std::function<void(std::string_view)>& on_text) {
  unconverted_ += bytes;
  char* from = unconverted_.data();
  std::size_t left = unconverted_.size();
  int error = E2BIG;
  for (std::array<char, std::size_t{16} << 10U> buffer; error == E2BIG;) {
    char* to = buffer.data();
    std::size_t room = buffer.size();
    // With no input, it gives up a letter that it was holding in case an accent followed.
    char** const input = bytes.empty() ? nullptr : &from;
    error = ::iconv(converter_.get(), input, &left, &to, &room) == SIZE_MAX ? errno : 0;
    on_text({buffer.data(), to});
  }
  unconverted_.erase(0, unconverted_.size() - left);
  return error != EILSEQ;
}

}  // namespace millrace::cli
