// Random operations on a queue file and on a model that is too simple to be wrong.

#include <map>
#include <random>

#include "queues/queue_file.hpp"

namespace millrace::test {
namespace {

class modelled_queue {
 public:
  modelled_queue(const std::string& path, unsigned seed)
      : random_(seed), jobs_(open_queue(path, {.sync = false})) {
    restart(workers_[0]);
    restart(workers_[1]);
  }

  void step() {
    worker& someone = workers_[below(2)];
    const std::size_t choice = below(100);
    if (choice < 20) {
      push();
    } else if (choice < 80) {
      exchange(someone);
    } else if (choice < 88) {
      isolate(someone);
    } else if (choice < 94) {
      restart(someone);
    } else if (choice < 97) {
      EXPECT_EQ(jobs_->retry_dead(), count(stage::dead));
      for (auto& [id, each] : model_) {
        each = each.at == stage::dead ? entry{} : each;
      }
    } else {
      EXPECT_EQ(jobs_->purge_dead(),
                std::erase_if(model_, [](auto& each) { return each.second.at == stage::dead; }));
    }
    EXPECT_EQ(jobs_->counts(), (queue_counts{count(stage::ready), count(stage::in_flight),
                                             count(stage::delayed), count(stage::dead)}));
    EXPECT_EQ(someone.loans->drained(), model_.size() == count(stage::dead));
  }

 private:
  static constexpr std::size_t window = 5;

  enum class stage { ready, in_flight, delayed, dead };

  struct entry {
    stage at = stage::ready;
    unsigned attempt = 1;
    bool suspect = false;
    bool isolated = false;
    bool poison = false;
  };

  struct worker {
    std::unique_ptr<subscription> loans;
    std::map<std::uint64_t, int> held;  // Ids by receipt.
    std::uint64_t last_receipt = 0;
  };

  std::size_t below(std::size_t limit) { return random_() % limit; }

  /// One that is live, stale or not yet issued.
  std::uint64_t any_receipt(const worker& holder) {
    if (holder.held.empty() || below(4) == 0) {
      return below(holder.last_receipt + 2);
    }
    return std::next(holder.held.begin(), static_cast<int>(below(holder.held.size())))->first;
  }

  std::uint64_t count(stage at) const {
    return static_cast<std::uint64_t>(
        std::ranges::count(model_, at, [](auto& each) { return each.second.at; }));
  }

  void push() {
    std::vector<message> batch(below(6));
    for (message& each : batch) {
      model_[++last_id_] = {};
      each.body = "body " + std::to_string(last_id_);
    }
    jobs_->push_all(batch);
  }

  void exchange(worker& holder) {
    std::vector<settlement> settled(below(4));
    for (settlement& each : settled) {
      each = {any_receipt(holder), static_cast<verdict>(below(4)),
              below(4) == 0 ? interval::forever() : interval()};
      if (const auto loan = holder.held.extract(each.receipt)) {
        settle(loan.mapped(), each);
      }
    }
    const std::size_t room = below(window + 2);
    const std::vector<delivery> batch = holder.loans->exchange(settled, room);

    std::size_t taken = 0;
    for (auto& [id, each] : model_) {
      if (each.at == stage::ready && taken < room && holder.held.size() < window) {
        const delivery& loan = batch.at(taken++);
        EXPECT_EQ(loan.content.body, "body " + std::to_string(id));
        EXPECT_EQ(loan.content.attempt, each.attempt);
        EXPECT_EQ(loan.suspect, each.suspect);
        EXPECT_EQ(loan.defect.empty(), !each.poison);
        each.at = stage::in_flight;
        holder.held[holder.last_receipt = loan.receipt] = id;
      }
    }
    EXPECT_EQ(batch.size(), taken);
  }

  void settle(int id, const settlement& how) {
    entry& each = model_.at(id);
    if (how.outcome == verdict::acknowledge) {
      model_.erase(id);
    } else if (how.outcome == verdict::retry) {
      each = {how.delay == interval() ? stage::ready : stage::delayed, each.attempt + 1};
    } else {
      each.at = how.outcome == verdict::dead_letter ? stage::dead : stage::ready;
      each.isolated = false;
    }
  }

  void isolate(worker& holder) {
    const std::uint64_t receipt = any_receipt(holder);
    EXPECT_EQ(holder.loans->isolate(receipt), holder.held.contains(receipt));
    if (holder.held.contains(receipt)) {
      model_.at(holder.held.at(receipt)).isolated = true;
    }
  }

  void restart(worker& victim) {
    for (const auto& [receipt, id] : victim.held) {
      entry& each = model_.at(id);
      const bool poison = each.isolated || each.poison;
      each = {.attempt = each.attempt + (poison ? 0 : 1), .suspect = true, .poison = poison};
    }
    victim = {};
    victim.loans = jobs_->subscribe(window, [] {});
    EXPECT_TRUE(victim.loans->exchange({}, 0).empty());  // This finds the dead worker.
  }

  std::mt19937 random_;
  std::unique_ptr<queue> jobs_;
  worker workers_[2];
  std::map<int, entry> model_;
  int last_id_ = 0;
};

// --gtest_random_seed=N replays a failure.
TEST_F(a_queue_file, behaves_as_its_model_under_random_operations) {
  const auto seed = static_cast<unsigned>(testing::UnitTest::GetInstance()->random_seed());
  for (unsigned round = 0; round < 10; ++round) {
    modelled_queue both(path + std::to_string(round), seed + round);
    for (int step = 0; step < 500; ++step) {
      SCOPED_TRACE(testing::Message()
                   << "seed " << seed << ", round " << round << ", step " << step);
      both.step();
      ASSERT_FALSE(HasFailure());
    }
  }
}

}  // namespace
}  // namespace millrace::test
