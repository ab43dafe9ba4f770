#pragma once

#include <memory>
#include <string>
#include <vector>

#include <libpq-fe.h>

#include "queues/postgres/values.hpp"

// What goes to libpq for one statement, and what comes back, on any connection.
namespace millrace::detail::postgres {

/// Parameters as libpq takes them. They must outlive it.
struct bound_parameters {
  explicit bound_parameters(const parameters& given);

  static constexpr int binary = 1;

  int count = 0;
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  std::vector<int> formats;
};

/// The rows that a statement returned.
class answer {
 public:
  /// Takes ownership.
  explicit answer(PGresult* result = nullptr) : result_(result, PQclear) {}

  /// Throws server_error unless the statement succeeded. `link` is where it ran.
  void require_success(const PGconn* link) const;

  [[nodiscard]] explicit operator bool() const { return result_ != nullptr; }
  [[nodiscard]] bool is_error() const;
  [[nodiscard]] const PGresult* get() const { return result_.get(); }

  [[nodiscard]] int rows() const { return PQntuples(result_.get()); }
  [[nodiscard]] field at(int row, int column) const;
  /// Of the first row.
  [[nodiscard]] field operator[](int column) const { return at(0, column); }

 private:
  std::unique_ptr<PGresult, void (*)(PGresult*)> result_;
};

/// libpq's latest error on `link`, as one line.
[[nodiscard]] std::string last_error(const PGconn* link);

}  // namespace millrace::detail::postgres
