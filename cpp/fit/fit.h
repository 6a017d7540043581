// The one fitting loop. A fit is resumable: how it is cut into slices, and whether it is saved and restored between
// them, never changes its result.
#pragma once

#include <memory>

#include "fit/search.h"

namespace polyad {

// Raise this with any change to an `archive` method or to the iterates. A solver cache of another revision is dropped.
inline constexpr int kSolverRevision = 1;

class Fit {
 public:
  Fit(std::unique_ptr<SearchProblem> problem, const SearchOptions& options, const StopRule& rule, Deadline deadline)
      : problem_(std::move(problem)), deadline_(deadline), search_(*problem_, options, rule, deadline_) {}
  Fit(const Fit&) = delete;

  // Begins from `solver_cache` if it is not empty, or else from `state`, or else afresh. Both come from a fit of the
  // same tensor and options.
  void begin(const ResumeState& state = {}, std::string_view solver_cache = {});

  // Iterates for about this long, and at least once. Returns whether the fit is complete or out of time.
  bool advance(double seconds);

  ResumeState export_state() const { return search_.export_state(); }
  std::string export_solver_cache();

  // Forms the result from the best model so far. It follows `advance`, and nothing but the record follows it.
  void conclude();

  void run() {
    begin();
    while (!advance(0.01)) Execution::poll();
    conclude();
  }

  // The number and the error of the last iteration, if `advance` took one at the requested rank.
  std::optional<std::pair<Index, double>> get_latest_iteration() const { return latest_iteration_; }

  // The record.
  std::vector<double> report() const;
  Index packed_bytes() const { return pack_into(nullptr); }
  Index pack_into(std::byte* destination) const;

 private:
  std::unique_ptr<SearchProblem> problem_;
  Deadline deadline_;
  Search search_;
  std::optional<std::pair<Index, double>> latest_iteration_;
  bool out_of_time_ = false;
};

// Makes a fit, with options that have been checked, of any tensor of the right shape and scalar type.
struct Plan {
  SearchOptions search;
  StopRule rule;
  std::function<std::unique_ptr<SearchProblem>(const Source& source)> make_problem;

  std::unique_ptr<Fit> make(const Source& source) const {
    const Deadline deadline(rule.time_limit, source.partition);
    return std::make_unique<Fit>(make_problem(source), search, rule, deadline);
  }
};

}  // namespace polyad
