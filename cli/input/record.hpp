#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace millrace::cli {

/// A text is no record, or lacks a field. The cause reads on from a subject, such as "line 7 ".
class record_error : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// A field's name without the spaces around it, in lower case.
[[nodiscard]] std::string normalized_name(std::string_view name);

/// Whether it has nothing but spaces.
[[nodiscard]] bool is_blank(std::string_view text);

/// The members of a JSON object, each as text: a string's contents, a number as it was written,
/// nothing for null, and JSON for the rest.
class record {
 public:
  struct field {
    std::string name;
    std::string value;
  };

  /// Throws record_error unless `json` is one object.
  explicit record(std::string_view json);

  /// The field of exactly this name, or else the only one whose normalized name is the same.
  /// Throws record_error, listing the names, if there is none.
  [[nodiscard]] const std::string& at(std::string_view name) const;

  /// The field of exactly this name, or null.
  [[nodiscard]] const std::string* find(std::string_view name) const;

 private:
  std::vector<field> fields_;
};

}  // namespace millrace::cli
