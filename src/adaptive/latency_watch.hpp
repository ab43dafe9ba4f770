#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "adaptive/noise.hpp"
#include "adaptive/tally.hpp"

namespace millrace::adaptive {

/// Notices when tasks get slower or quicker than the pool's own size explains, and after a cut,
/// whether a queue was the cause.
///
/// It keeps a baseline, of tasks that stood in no queue, and an allowance for the slowdown that the
/// pool accepted as it grew. The allowance is for the pool's own threads alone, so workers that
/// share a service see each other's growth.
class latency_watch {
 public:
  struct change {
    enum class kind {
      slower,
      slower_in_tail,  ///< Only a few tasks are.
      quicker,
      longer,  ///< The cut that followed a slowdown has not helped: it is the tasks' own.
    };

    kind what;
    /// How many times too large the pool is, if a queue is the cause.
    double excess = 1;
  };

  /// For the first tasks to succeed, which found the service empty. Later calls do nothing.
  void open_with(const tally& first) { opening_ = opening_.has_times() ? opening_ : first; }

  /// `home` is all that was seen at this size, `batch` included.
  [[nodiscard]] std::optional<change> add(const tally& batch, const tally& home,
                                          const noise& chance);

  /// The pool has moved from where it saw `home` to where it saw `there`.
  void move(const tally& home, const tally& there, const noise& chance);

  /// What comes next is measured anew against the baseline.
  void start_afresh();
  /// The batches that follow are not next to those before.
  void forget_recent() { recent_count_ = 0; }

  /// A slowdown that a cut has lessened but not ended. Only a smaller size can show its cause.
  [[nodiscard]] std::optional<double> unexplained() const {
    return is_unexplained_ ? std::optional(allowance_) : std::nullopt;
  }
  /// Takes the times at `home` for the tasks' own.
  void accept(const tally& home);

 private:
  [[nodiscard]] std::optional<change> judge(const tally& lately, const noise& chance);
  [[nodiscard]] std::optional<change> judge_cut(const tally& home, const noise& chance);
  void measure(const tally& home, const noise& chance);
  /// Whether the pool has grown far into a service that has no knee, or none yet.
  [[nodiscard]] bool is_on_a_slope() const { return allowance_ > 0.4 && !is_unexplained_; }

  tally opening_;
  tally baseline_;
  double allowance_ = 0;
  bool is_afresh_ = true;
  bool is_unexplained_ = false;
  tally before_cut_;              // Empty unless a slowdown is why the measuring starts afresh.
  std::array<tally, 16> recent_;  // The newest first.
  std::size_t recent_count_ = 0;
};

}  // namespace millrace::adaptive
