#include "fit/search.h"

#include <span>

namespace polyad {
namespace {

// Relative differences of the objective: within which two runs agree, and from which an improvement resets the counts
// of failures. Any further iterations improve an unfinished model a little, so that takes more.
constexpr double kSameMinimum = 1e-5, kProgress = 1e-4, kUnfinishedProgress = 0.1;

const std::string kCurrentPrefix = "current/", kBestPrefix = "minimum_0/";

}  // namespace

void Search::begin() {
  if (problem_.prepare(true)) return;
  best_ = Minimum{.run = {.reason = rule_.max_iter > 0 ? StopReason::exact : StopReason::none}, .start_indices = {0}};
  start_errors_ = {0};
  state_ = SearchState::complete;
}

// The solver's state is unknown, so the stored best model is refined again.
void Search::resume(const ResumeState& state) {
  const bool has_best = state.contains(kBestPrefix + "history"), has_run = state.contains(kCurrentPrefix + "history");
  if (!(has_best || has_run) || !problem_.prepare(false)) return begin();
  start_errors_ = state.get_vector("start_errors");
  const bool is_start = !has_best && start_errors_.empty();
  const double start_index = state.get_array<double>("start_index", {}).values[0];
  state_ = SearchState::contracting;
  if (has_best) {
    problem_.begin_stored_run(state, kBestPrefix);
    reset_run(state.get_vector(kBestPrefix + "history"));
    end_run();
    needs_refinement_ = true;
  }
  state_ = SearchState::testing;
  if (!has_run) return;
  state_ = is_start || start_index > std::ssize(start_errors_) ? SearchState::starting : SearchState::contracting;
  problem_.begin_stored_run(state, kCurrentPrefix);
  reset_run(state.get_vector(kCurrentPrefix + "history"));
}

void Search::archive(Archive& archive) {
  // A start that the deadline interrupted is saved as not begun.
  const bool is_running = archive.value(is_running_ && !deadline_.has_interrupted());
  if (archive.restores()) is_running_ = is_running;
  archive(state_, run_, first_iteration_, ridge_, best_, needs_refinement_, start_errors_, exchange_count_, effort_);
  problem_.archive(archive, is_running);
}

ResumeState Search::export_state() const {
  ResumeState state;
  const bool has_run = is_running_ && state_ != SearchState::expanding;
  if (has_run) {
    problem_.export_model(ModelSlot::current, state, kCurrentPrefix);
    state.put_vector(kCurrentPrefix + "history", run_.history);
  }
  if (best_ && !best_->run.history.empty() && !(has_run && state_ == SearchState::refining)) {
    problem_.export_model(ModelSlot::best, state, kBestPrefix);
    state.put_vector(kBestPrefix + "history", best_->run.history);
  }
  state.put_vector("start_errors", start_errors_);
  *state.add_array<double>("start_index", {}) = start_errors_.size() + (has_run && state_ == SearchState::starting);
  return state;
}

bool Search::step() {
  if (state_ == SearchState::testing) select_next_state();
  if (state_ == SearchState::testing || is_complete()) return false;
  if (!is_running_) begin_run();
  const StopRule rule = get_run_rule();
  if (state_ == SearchState::expanding) {
    const bool is_expanded = problem_.step_expansion(rule);
    effort_.work += problem_.get_traits().iteration_work;
    if (!is_expanded) return false;
    is_running_ = false;
    state_ = SearchState::contracting;
    return false;
  }
  const bool has_iterations_left = std::ssize(run_.history) < rule.max_iter;  // a stored run may have none
  if (has_iterations_left) {
    run_.step(problem_, rule);
    if (deadline_.has_interrupted()) return true;
    const ProblemTraits traits = problem_.get_traits();
    effort_.work += traits.iteration_work;
    const bool may_add_ridge = options_.adds_ridge && traits.has_missing && std::ssize(run_.history) < rule.max_iter;
    if (may_add_ridge && ridge_.update(problem_, run_, rule.max_iter)) {
      run_.reason = StopReason::none;
      first_iteration_ = std::ssize(run_.history);
    }
    if (run_.reason == StopReason::none && !should_prune_run()) return true;
  } else {
    run_.reason = StopReason::max_iter;
  }
  end_run();
  select_next_state();
  return has_iterations_left;
}

void Search::conclude(StopReason reason) {
  if (is_running_ && state_ != SearchState::expanding) end_run();
  best_->result.error = problem_.finalize_model();
  if (!best_->run.history.empty()) best_->run.history.back() = best_->result.error;
  if (reason != StopReason::none) best_->run.reason = reason;
  report_best_error();
}

// Runs

void Search::begin_run() {
  const Index start_index = std::ssize(start_errors_);
  switch (state_) {
    case SearchState::starting:
      problem_.begin_start(start_index, Random(options_.seed, start_index), deadline_);
      break;
    case SearchState::expanding:
      problem_.begin_expansion(effort_.failed_exchange_count, make_exchange_random(1));
      ++exchange_count_;
      break;
    case SearchState::contracting:
      problem_.begin_contraction(effort_.failed_exchange_count, make_exchange_random(2));
      break;
    default:
      problem_.begin_refinement();
      effort_ = {.agreeing_start_count = effort_.agreeing_start_count};
  }
  reset_run(state_ == SearchState::refining ? best_->run.history : std::vector<double>());
}

void Search::reset_run(std::vector<double> history) {
  run_ = {std::move(history)};
  first_iteration_ = std::ssize(run_.history);
  ridge_ = {};
  is_running_ = true;
}

// A run on the core leaves a quarter of max_iter for its refinement.
StopRule Search::get_run_rule() const {
  StopRule rule = rule_;
  if (problem_.get_traits().is_compressed) rule.max_iter -= rule.max_iter / 4 + 1;
  return rule;
}

// Whether the run is converging to the best error from above, or would need over 200 iterations at its present rate to
// reach that error. Starts that the caller counted are never pruned.
bool Search::should_prune_run() const {
  constexpr std::size_t kWindow = 10;
  constexpr double kMaxWindows = 20;
  const bool is_counted = state_ == SearchState::starting && options_.start_count > 0;
  if (!best_ || is_counted || state_ == SearchState::refining || !problem_.get_traits().converges_steadily) {
    return false;
  }
  const std::span errors = std::span(run_.history).subspan(first_iteration_);
  if (errors.size() < 3) return false;
  const auto get_excess = [&](std::size_t age) { return errors[errors.size() - 1 - age] / best_->result.error - 1; };
  if (get_excess(0) < kSameMinimum / 2) {
    return get_excess(0) >= 0 && get_excess(2) < 100 * kSameMinimum && !best_->result.is_degenerate;
  }
  return errors.size() > kWindow &&
         get_excess(0) - kSameMinimum > kMaxWindows * std::abs(get_excess(kWindow) - get_excess(0));
}

void Search::end_run() {
  is_running_ = false;
  Minimum reached{problem_.end_run(run_.reason), run_, ridge_.get_value()};
  if (state_ == SearchState::starting) {
    reached.start_indices = {std::ssize(start_errors_)};
    start_errors_.push_back(reached.result.error);
  } else if (best_) {  // an exchange continues the start that found the best model
    reached.start_indices = best_->start_indices;
    if (state_ == SearchState::contracting) reached.start_indices.resize(1);
  } else {  // a stored run continues the best stored start
    if (start_errors_.empty()) start_errors_.push_back(reached.result.error);
    reached.start_indices = {std::ranges::min_element(start_errors_) - start_errors_.begin()};
  }
  record_minimum(std::move(reached));
  state_ = SearchState::testing;
}

void Search::record_minimum(Minimum reached) {
  const RunResult& result = reached.result;
  if (best_ && state_ != SearchState::refining) {
    const RunResult& best = best_->result;
    const bool is_start = state_ == SearchState::starting;
    const double gain = best.objective - result.objective;
    const bool agrees = std::abs(gain) <= kSameMinimum * best.objective || (best.is_exact && result.is_exact);
    // An exact model beats a degenerate one of any error, and a sound model beats a degenerate one of the same error.
    const bool is_better = best.is_exact != result.is_exact                       ? result.is_exact
                           : agrees && best.is_degenerate != result.is_degenerate ? best.is_degenerate
                                                                                  : gain > 0;
    if (agrees) {
      if (is_start) best_->start_indices.push_back(reached.start_indices[0]);
      effort_.agreeing_start_count += is_start;
      reached.start_indices = best_->start_indices;
    }
    if (is_better && gain > (reached.is_unfinished() ? kUnfinishedProgress : kProgress) * best.objective) {
      effort_ = {.work = effort_.work};
    } else {
      ++(is_start ? effort_.failed_start_count : effort_.failed_exchange_count);
    }
    // A pruned run has not converged.
    if (!is_better || (agrees && run_.reason == StopReason::none)) return;
  }
  problem_.keep_as_best();
  best_ = std::move(reached);
  needs_refinement_ = problem_.get_traits().is_compressed;
  report_best_error();
}

void Search::report_best_error() {
  for (const Index start_index : best_->start_indices) start_errors_[start_index] = best_->result.error;
}

// The rules

void Search::select_next_state() {
  const bool is_compressed = problem_.get_traits().is_compressed;
  const std::optional<SearchState> exploration =
      needs_refinement_ && !is_compressed ? std::nullopt : select_exploration();
  state_ = exploration.value_or(needs_refinement_ ? SearchState::refining : SearchState::complete);
}

// The next attempt at a lower minimum, if any is due.
std::optional<SearchState> Search::select_exploration() {
  const bool is_counted = options_.start_count > 0;
  if (std::ssize(start_errors_) < options_.start_count) return SearchState::starting;
  if (best_->result.is_exact || (is_counted && !options_.exchanges)) return std::nullopt;
  if (!effort_.limits || should_exchange()) {  // each exchange needs new candidates
    const SearchLimits limits = test_residual();
    if (deadline_.has_interrupted()) return SearchState::testing;
    effort_.limits = limits;
    if (should_exchange()) return SearchState::expanding;
  }
  return !is_counted && should_start() ? std::optional(SearchState::starting) : std::nullopt;
}

SearchLimits Search::test_residual() {
  const ProblemTraits traits = problem_.get_traits();
  const RunResult& best = best_->result;
  const bool is_suspect = best.is_degenerate || best_->ridge > 0 || traits.is_undersampled;
  const ResidualVerdict verdict = problem_.test_residual(!is_suspect, make_exchange_random(0), deadline_);
  // At a local minimum of an undersampled problem, even the residual of an exact tensor looks like noise.
  const bool is_hard = traits.is_undersampled ? traits.has_missing || best.error < kLargeError
                                              : best_->ridge > 0 && verdict == ResidualVerdict::structured;
  SearchLimits limits =
      get_search_limits(verdict, best_->is_unfinished(), is_hard && verdict != ResidualVerdict::negligible);
  if (!options_.exchanges && limits.max_failed_exchanges > 0) limits.max_failed_starts = kMaxFailedStarts;
  return limits;
}

bool Search::should_exchange() const {
  const SearchLimits& limits = *effort_.limits;
  const int max_failures =
      effort_.work < limits.work_budget ? limits.max_failed_exchanges : limits.min_failed_exchanges;
  return options_.exchanges && effort_.failed_exchange_count < max_failures;
}

bool Search::should_start() const {
  const SearchLimits& limits = *effort_.limits;
  return effort_.agreeing_start_count < limits.max_agreeing_starts &&
         effort_.failed_start_count < limits.max_failed_starts &&
         (effort_.work < limits.work_budget || std::ssize(start_errors_) < limits.min_starts);
}

// Starts take the streams from 0 up, and compression takes the last.
Random Search::make_exchange_random(std::uint64_t purpose) const {
  return Random(options_.seed, (std::uint64_t{1} << 63) + 3 * exchange_count_ + purpose);
}

}  // namespace polyad
