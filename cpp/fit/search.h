// The search for the lowest minimum, for every kind of model. docs/search.md states its rules.
#pragma once

#include <optional>

#include "fit/auto_ridge.h"
#include "fit/search_limits.h"

namespace polyad {

struct SearchOptions {
  Index start_count;  // 0: as many as the rules ask for
  bool exchanges;     // whether to test the residual and exchange components
  bool adds_ridge;    // whether AutoRidge applies
  std::uint64_t seed;
};

enum class SearchState {
  starting,     // a run from an initializer
  testing,      // between runs: the rules choose the next state
  expanding,    // the best model is fitted at another rank, mostly a higher one
  contracting,  // a run from that model, back at the requested rank
  refining,     // the best model goes on, from the compressed core or a checkpoint
  complete,
};

struct Minimum {
  RunResult result{};
  Run run;
  double ridge = 0;
  std::vector<Index> start_indices{};  // of the starts that ended here

  bool is_unfinished() const { return result.is_degenerate || run.reason == StopReason::max_iter; }
  void archive(Archive& archive) { archive(result, run, ridge, start_indices); }
};

class Search {
 public:
  // `problem` and `deadline` outlive the search.
  Search(SearchProblem& problem, const SearchOptions& options, const StopRule& rule, Deadline& deadline)
      : problem_(problem), options_(options), rule_(rule), deadline_(deadline) {}

  // One of these three comes first. `archive` also saves.
  void begin();
  void resume(const ResumeState& state);
  void archive(Archive& archive);

  // Takes one iteration. Returns whether it belongs to the run of `get_current_run`, and not to an expansion.
  bool step();

  bool is_complete() const { return state_ == SearchState::complete; }
  const Run& get_current_run() const { return run_; }
  ResumeState export_state() const;

  // Ends any run under way, and finalizes the best model. `reason` is none unless a limit or the caller stopped it.
  void conclude(StopReason reason);
  const Minimum& get_best() const { return *best_; }
  const std::vector<double>& get_start_errors() const { return start_errors_; }

 private:
  void begin_run();
  void reset_run(std::vector<double> history);
  StopRule get_run_rule() const;
  bool should_prune_run() const;
  void end_run();
  void record_minimum(Minimum reached);
  void report_best_error();

  void select_next_state();
  std::optional<SearchState> select_exploration();
  SearchLimits test_residual();
  bool should_exchange() const;
  bool should_start() const;
  Random make_exchange_random(std::uint64_t purpose) const;

  SearchProblem& problem_;
  SearchOptions options_;
  StopRule rule_;
  Deadline& deadline_;

  SearchState state_ = SearchState::starting;
  bool is_running_ = false;  // the run or expansion of state_ has begun
  Run run_;
  Index first_iteration_ = 0;  // of run_ on its present tensor
  AutoRidge ridge_;

  std::optional<Minimum> best_;
  bool needs_refinement_ = false;
  std::vector<double> start_errors_;
  Index exchange_count_ = 0;

  // All but the agreements begin again when the search moves from the core to the tensor.
  struct Effort {
    double work = 0;
    // Since the best model last improved:
    int failed_exchange_count = 0, failed_start_count = 0, agreeing_start_count = 0;
    std::optional<SearchLimits> limits{};  // from the latest residual test
  } effort_;
};

}  // namespace polyad
