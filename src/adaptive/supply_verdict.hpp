#pragma once

#include <optional>

#include <millrace/diagnosis.hpp>

#include "adaptive/period.hpp"

namespace millrace::adaptive {

/// The control of a consumer's queue that kept messages back through `load`, if one did.
[[nodiscard]] std::optional<diagnosis> ask_queue_controls(const period& load);

/// Why a consumer left threads idle, unless its queue was empty or there is no consumer.
[[nodiscard]] std::optional<diagnosis> ask_supply(const period& load);

}  // namespace millrace::adaptive
