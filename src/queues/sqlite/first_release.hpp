#pragma once

#include "queues/sqlite/connection.hpp"
#include "queues/sqlite/worker_liveness.hpp"

// A worker of release 1.0 reads the format's version only when it starts, so one may be running on
// a file that has been upgraded. It handles messages without controls correctly, and would ignore
// or break the rest. So the file takes no control until every such worker is gone.
namespace millrace::detail::sqlite {

/// Call it in each transaction that uses a control. Throws queue_error if such a worker may be
/// running. Otherwise, from that commit on, none can claim a message.
void exclude_first_release(connection& file, const worker_liveness& workers);

/// Ends these precautions for good, if nobody else has the file open.
void forget_first_release_if_alone(connection& file);

}  // namespace millrace::detail::sqlite
