#include "queues/postgres/exchange.hpp"

#include <algorithm>
#include <utility>

#include "queues/poison.hpp"
#include "queues/shared_rate.hpp"
#include "queues/stored_headers.hpp"

namespace millrace::detail::postgres {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;
using outcome = loan_ledger::outcome;

/// The server builds its answer in memory, and as one value.
constexpr std::size_t most_bytes = std::size_t{32} << 20U;
constexpr std::size_t most_messages = 16384;

/// As a millrace.outcome.
std::string_view name_of(const settlement& how) {
  if (how.outcome == verdict::give_back) {
    return how.deferred ? "defer" : "give_back";
  }
  return how.outcome == verdict::retry ? "retry" : "dead_letter";
}

/// Of millrace.delivery.
namespace member {
enum : std::size_t {
  id,
  priority,
  attempt,
  deferrals,
  suspicion,
  key,
  body_size,
  body,
  headers_size,
  headers
};
}

void read_delivery(const std::vector<field>& row, std::size_t body_limit, delivery& loan) {
  constexpr std::int64_t poison = 2;
  const std::int64_t suspicion = row.at(member::suspicion).integer();
  loan.receipt = row.at(member::id).count();
  loan.content.id = std::to_string(loan.receipt);
  loan.content.body = row.at(member::body).bytes();
  loan.content.attempt = static_cast<unsigned>(row.at(member::attempt).integer());
  loan.content.key = row.at(member::key).bytes();
  loan.content.priority = static_cast<int>(row.at(member::priority).integer());
  loan.deferrals = static_cast<unsigned>(row.at(member::deferrals).integer());
  loan.suspect = suspicion != 0;
  loan.defect = defect_of(suspicion == poison, row.at(member::body_size).count(), body_limit);
  read_headers(row.at(member::headers).bytes(), row.at(member::headers_size).count(), loan);
}

std::vector<delivery> read_deliveries(const field& array, std::size_t body_limit) {
  std::vector<std::vector<field>> rows;
  for (const field& each : array.elements()) {
    rows.push_back(each.members());
  }
  std::ranges::sort(rows, {}, [](const std::vector<field>& row) {
    return std::pair(-row.at(member::priority).integer(), row.at(member::id).integer());
  });
  std::vector<delivery> batch(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    read_delivery(rows[i], body_limit, batch[i]);
  }
  return batch;
}

}  // namespace

exchange_result exchanger::exchange(const exchange_request& request) {
  const clock::time_point sent = clock::now();
  forget_progress_now_and_then(sent);
  const answer reply = call(request);
  const clock::time_point received = clock::now();
  slowest_ = std::max(slowest_, received - sent);

  enum : std::size_t { progress, revision, limited, has_more, booking, deliveries };
  const std::vector<field> parts = reply[0].members();
  if (!parts.at(progress).is_null()) {
    progress_ = parts.at(progress).text();
  }
  is_limited_ = parts.at(limited).flag();
  exchange_result result{.batch = read_deliveries(parts.at(deliveries), request.body_limit),
                         .revision = parts.at(revision).integer(),
                         .limited = is_limited_,
                         .has_more = parts.at(has_more).flag()};
  if (!parts.at(booking).is_null() && !result.batch.empty()) {
    give_start_times(result.batch, parts.at(booking), sent, received);
  }
  return result;
}

// A scan from the start finds the rare message that progress has passed over. While dead rows make
// such a scan slow, it gets a fiftieth of the time.
void exchanger::forget_progress_now_and_then(clock::time_point now) {
  if (now - progress_began_ >= std::clamp<clock::duration>(50 * slowest_, 1s, 5min)) {
    progress_.reset();
    progress_began_ = now;
    slowest_ = {};
  }
}

answer exchanger::call(const exchange_request& request) {
  std::vector<std::int64_t> acknowledged;
  std::vector<const outcome*> others;
  for (const outcome& each : request.settled) {
    if (each.how.outcome == verdict::acknowledge) {
      acknowledged.push_back(each.id);
    } else {
      others.push_back(&each);
    }
  }
  const bool is_exclusive =
      is_limited_ || !others.empty() || std::ranges::any_of(request.settled, &outcome::has_key);
  const nanoseconds lead =
      std::min<nanoseconds>(std::ranges::min(leads_), shared_rate::longest_lead);
  return link_.run_prepared(
      "CALL millrace.exchange($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15,"
      " $16, NULL)",
      {queue_, worker_, session_, request.number, is_exclusive, parameters::array(acknowledged),
       parameters::array(others, &outcome::id),
       parameters::array(others, [](const outcome* each) { return name_of(each->how); }),
       parameters::array(others, [](const outcome* each) { return each->how.delay; }),
       parameters::array(others, [](const outcome* each) { return blob{each->how.reason}; }),
       as_bigint(std::min(request.room, most_messages)),
       as_bigint(std::min(request.bytes, most_bytes)), as_bigint(request.body_limit), lead.count(),
       nanoseconds(shared_rate::horizon).count(), parameters::entry{.bytes = progress_}});
}

void exchanger::give_start_times(std::span<delivery> batch, const field& booking,
                                 clock::time_point sent, clock::time_point received) {
  enum : std::size_t { made_at, earliest, first, spacing };
  const std::vector<field> parts = booking.members();
  const auto time = [&](std::size_t index) { return nanoseconds(parts.at(index).integer()); };
  server_clock_.follow(link_);
  const clock::time_point made = server_clock_.local(time(made_at), sent, received);
  leads_ = {received - made, leads_[0]};
  for (nanoseconds next = time(first); delivery& each : batch) {
    each.start_at = made + (std::max(next, time(earliest)) - time(made_at));
    each.start_within = shared_rate::window_for(time(spacing));
    next += time(spacing);
  }
}

}  // namespace millrace::detail::postgres
