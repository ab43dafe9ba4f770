#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include <prometheus/metric_family.h>

namespace millrace::detail {

/// Gathers the series of one scrape, which may name each metric only once.
///
/// Thread safety: one thread at a time.
class metric_families {
 public:
  /// A new series, which is valid until the next call.
  prometheus::ClientMetric& add(const std::string& name, const char* help,
                                prometheus::MetricType kind) {
    const auto [found, is_new] = index_.emplace(name, families_.size());
    if (is_new) {
      families_.push_back({name, help, kind, {}});
    }
    return families_[found->second].metric.emplace_back();
  }

  std::vector<prometheus::MetricFamily> take() && { return std::move(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
  std::map<std::string, std::size_t> index_;
};

}  // namespace millrace::detail
