#pragma once

#include "queues/broker/dead_letters.hpp"

namespace millrace::detail::stomp {

/// A dead_letter_cursor, on a connection of its own. A letter and its copy change places in one
/// transaction. Throws queue_error at a letter that its copy could not replace.
void pass_over_dead(const endpoint& target, const dead_letter_pass& pass);

}  // namespace millrace::detail::stomp
