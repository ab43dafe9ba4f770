#include "adaptive/trial_plan.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace millrace::adaptive {
namespace {

constexpr double narrow_step = 0.12;
constexpr double wide_step = 0.35;

// Moving up takes more of a yield than moving down would give away, so two sizes can't each be
// better than the other.
constexpr double yield_to_grow = 0.28;
constexpr double share_to_keep = 0.7;
constexpr double yield_with_no_queue = 0.9;

// The shares of the pool's work that failed trials may cost. Lost capacity shows at home, and new
// capacity only on a visit, so most goes to those upwards.
constexpr double budget_up = 0.035;
constexpr double budget_down = 0.015;
constexpr double longest_wait = 3000;

}  // namespace

void trial_plan::pass(double rounds) {
  up_.wait -= rounds;
  down_.wait -= rounds;
  harm.pass(rounds);
}

std::optional<trial> trial_plan::next(const situation& now) {
  const auto down_by = [&](double step) {
    return std::max(stepped(now.home, -step), limits_.least);
  };
  if (now.turn == joint_trials::turn::down) {
    return now.home > limits_.least
               ? std::optional(trial{.from = now.home,
                                     .to = down_by(wide_step),
                                     .wanted_yield = std::min(0.4 * last_yield_, 0.3),
                                     .why = trial::purpose::joint})
               : std::nullopt;
  }
  if (now.unexplained && now.home > limits_.least) {
    // Either tasks have got longer, or there is still a queue, and then any less of it is welcome.
    return trial{.from = now.home,
                 .to = down_by(std::clamp(*now.unexplained, leap, 2 * leap)),
                 .wanted_yield = yield_with_no_queue,
                 .why = trial::purpose::explain};
  }
  // The fewer tasks there are to average over, the further a visit must go.
  const double for_noise = 1.5 * std::sqrt(now.dispersion / static_cast<double>(now.home));
  small_step_ = std::clamp(for_noise, narrow_step, wide_step);
  // A yield that falls away gently shows a service with no knee, where small gains add up.
  const double to_grow = std::clamp(0.4 * last_yield_, 0.08, yield_to_grow);

  if (is_undoing_cut_ && now.home < cut_from_ && now.may_grow) {
    return trial{.from = now.home,
                 .to = cut_from_,
                 .wanted_yield = now.is_shared ? 0.7 : 0.08,
                 .proof = trial::burden::light};
  }
  // A pool that is climbing with full yields takes nothing from anybody.
  const bool is_free = !now.is_shared || (up_.misses == 0 && last_yield_ > 0.9);
  if ((now.turn || (up_.wait <= 0 && is_free)) && now.home < limits_.most && now.may_grow) {
    const double usual = step_after(up_.misses);
    const std::size_t size = stepped(now.home, std::max(up_.step, usual));
    if (auto tempered =
            harm.temper({.from = now.home,
                         .to = std::min(size, limits_.most),
                         .wanted_yield = to_grow,
                         .proof = up_.misses == 0 ? trial::burden::light : trial::burden::heavy})) {
      return tempered;
    }
  }
  if (!now.turn && down_.wait <= 0 && now.home > limits_.least) {
    const double usual = step_after(down_.misses);
    return trial{.from = now.home,
                 .to = down_by(std::max(down_.step, usual)),
                 .wanted_yield = share_to_keep * to_grow};
  }
  return std::nullopt;
}

// A wide step shows a gentle slope soonest, and a narrow one finds a knee that is close by.
double trial_plan::step_after(unsigned misses) const {
  if (misses % 2 == 1) {
    return wide_step;
  }
  return misses % 4 == 2 ? small_step_ / 2 : small_step_;
}

void trial_plan::conclude(const trial& ended, trial::result result) {
  to_charge_ = debtor::nobody;
  ended.is_up() ? conclude_up(ended, result) : conclude_down(ended, result);
  if (ended.is_up() && result == trial::result::better) {
    last_yield_ = std::min(ended.yield.value, 1.0);
  }
  if (ended.why != trial::purpose::joint && std::exchange(is_undoing_cut_, false) &&
      result == trial::result::better) {
    up_ = {.wait = 16};
  }
}

void trial_plan::conclude_up(const trial& ended, trial::result result) {
  const bool was_first = down_.step >= leap;
  if (result != trial::result::better) {
    turned_back_ = ended.to;
    up_.step = 0;
    if (result != trial::result::worse) {
      to_charge_ = harm.record_trial(ended) ? debtor::harm : debtor::nobody;
      harm.set_wait(to_charge_ == debtor::harm ? 32 : 0);
    } else if (was_first && ended.from > limits_.least) {
      up_.wait = 8;  // A leap down comes next.
    } else if (ended.to <= stepped(ended.from, wide_step)) {
      harm.forget();
      rest(up_);
      to_charge_ = debtor::up;
    }
    return;
  }
  if (harm.is_passed_by(ended.to)) {
    harm.forget();
  }
  turned_back_ = ended.to >= turned_back_ ? 0 : turned_back_;
  const double distance = ended.distance();
  down_ = {.wait = 8};
  if (ended.has_full_yield()) {
    up_ = {.step = turned_back_ == 0 ? std::min(2 * distance, leap) : 0};
    return;
  }
  // Slowly, so that other workers have time to notice.
  up_ = {.step = wide_step, .wait = 4};
  down_.wait = 32;
  if (distance > 1.5 * small_step_ && ended.yield.value < 0.7 * std::max(last_yield_, 0.5)) {
    // If there is a knee between the two sizes, Little's law says where.
    down_ = {.step = (1 - ended.yield.value) * distance};
  }
}

void trial_plan::conclude_down(const trial& ended, trial::result result) {
  if (ended.why == trial::purpose::explain) {
    if (result == trial::result::better) {
      start_afresh();
    }
  } else if (result == trial::result::better) {
    const bool cost_nothing = ended.yield.value < 0.1;
    down_ = {.step = cost_nothing ? std::min(-2 * ended.distance(), 0.75 * leap) : 0};
    up_ = {.wait = std::max(up_.wait, 8.0), .misses = std::max(up_.misses, 1U)};
  } else if (std::exchange(down_.step, 0) == 0 || ended.to >= stepped(ended.from, -small_step_)) {
    rest(down_);
    to_charge_ = debtor::down;
  }
}

// The first rests are short, in case it was bad luck that ended the search.
void trial_plan::rest(direction& missed) {
  missed.wait = 4U << std::min(++missed.misses, 4U);
}

void trial_plan::charge(double rounds) {
  const auto lengthen = [](direction& missed, double earned) {
    missed.wait = std::clamp(earned / (missed.misses == 1 ? 2 : 1), missed.wait, longest_wait);
  };
  switch (std::exchange(to_charge_, debtor::nobody)) {
    case debtor::up:
      return lengthen(up_, rounds / budget_up);
    case debtor::down:
      return lengthen(down_, rounds / budget_down);
    case debtor::harm:
      return harm.set_wait(std::clamp(rounds / budget_up, 48.0, longest_wait));
    case debtor::nobody:
      return;
  }
}

void trial_plan::record_cut(std::size_t from, std::size_t to) {
  cut_from_ = from;
  harm_before_cut_ = harm;
  harm.record_cut(from, to);
}

void trial_plan::undo_cut() {
  harm = harm_before_cut_;
  is_undoing_cut_ = true;
}

void trial_plan::start_afresh() {
  is_undoing_cut_ = false;
  up_ = {};
  down_ = {.wait = 8};
  turned_back_ = 0;
  to_charge_ = debtor::nobody;
}

}  // namespace millrace::adaptive
