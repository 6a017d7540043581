#include "fit/cp_problem.h"

#include <stdexcept>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "cp/exchange.h"
#include "cp/residual.h"
#include "cp/standard_form.h"
#include "fit/search.h"
#include "linalg/growth.h"

namespace polyad {
namespace {

// Work is counted in multiply-adds. Each term has a floor, for memory traffic or for the fixed cost of small products.
double estimate_pass_work(const Layout& layout, double column_count) {
  return 2 * std::max(column_count, 8.0) * layout.size();
}

double estimate_cg_work(const Layout& layout, double rank) { return 4 * rank * rank * sum_sizes(layout) + 2e4; }

// Whether the 25 or more conjugate-gradient iterations of a step take long, and longer than two sweeps.
bool is_gauss_newton_costly(const Layout& layout, double rank) {
  return 25 * estimate_cg_work(layout, rank) > std::max(2.5e6, 2 * estimate_pass_work(layout, rank));
}

enum class ExchangeKind {
  append_many,  // append several candidates, and then remove the cheapest components
  replace_one,  // remove a cheap component first, so that the candidate that is appended afterwards has to stay
  split,        // split some components in two, and then remove the cheapest
  append_one,   // append one candidate, and then decompose the model anew, which undoes a redundant set of components
};

ExchangeKind select_exchange_kind(int failure_count, Index rank) {
  if (failure_count == 0) return ExchangeKind::append_many;
  if (failure_count % 2 == 1 && rank > 1) return ExchangeKind::replace_one;
  return failure_count % 4 == 2 ? ExchangeKind::split : ExchangeKind::append_one;
}

}  // namespace

template <class T>
CpProblem<T>::CpProblem(ScaledTensor<T> x, CpOptions options, std::optional<CpModel<W>> given)
    : x_(std::move(x)), missing_(x_), options_(std::move(options)), objective_(options_.objective) {
  reset_solver();
  if (x_.has_gaps() && options_.method == CpMethod::gauss_newton) {
    throw std::invalid_argument("method is 'gauss_newton' and x has missing entries; it must be 'auto' or 'als'");
  }
  if (given) given_ = convert_given(std::move(*given));
}

template <class T>
bool CpProblem<T>::prepare(bool may_compress) {
  if (x_.norm == 0) return false;
  const Shape& sizes = options_.core_sizes;
  const Index spare_entries =
      std::min(x_.size() / 5 + (24 << 20) / Index{sizeof(T)}, x_.spare_bytes / Index{sizeof(T)});
  if (may_compress && !sizes.empty() && compression_workspace(x_, sizes) <= spare_entries) {
    core_.emplace(x_, compress(x_, sizes, Random(options_.seed, ~std::uint64_t{0})));
  }
  return true;
}

template <class T>
ProblemTraits CpProblem<T>::get_traits() const {
  const Layout& layout = visit_tensor([](const Layout& tensor) -> const Layout& { return tensor; });
  const double rank = options_.rank, columns = x_.has_gaps() ? rank * (rank + 3) / 2 : rank;
  const double row_work = is_constrained() ? 2000 + 100 * rank * rank : 0;
  const double parameter_count = rank * (sum_sizes(x_) - x_.order() + 1);
  return {
      .iteration_work = estimate_pass_work(layout, columns) + row_work * sum_sizes(layout) +
                        (2 + solver_->get_cg_iteration_count()) * estimate_cg_work(layout, rank),
      .is_compressed = is_compressed(),
      .is_undersampled = is_undersampled(x_, missing_, parameter_count),
      .has_missing = x_.has_gaps(),
      // Plain ALS can leave a plateau, and with l2 the history is not that of the objective.
      .converges_steadily = options_.method != CpMethod::als && options_.objective.l2 == 0,
  };
}

// Runs

// Between runs. Buffers of one rank would otherwise stay beside those of the next.
template <class T>
void CpProblem<T>::free_workspace() {
  target_.reset();
  ended_ = {};
  reset_solver();
  release_large_blocks();
#ifdef __GLIBC__
  // glibc keeps freed blocks of up to 32 MB, which blocks of the next rank do not fit.
  constexpr double kMinEntriesToTrim = 1 << 22;
  if (x_.size() + 16 * options_.rank * sum_sizes(x_) >= kMinEntriesToTrim) malloc_trim(0);
#endif
}

template <class T>
void CpProblem<T>::reset_solver() {
  solver_.emplace(options_.method, objective_, x_.precision(), get_observed_fraction(),
                  is_gauss_newton_costly(x_, options_.rank));
}

// Only one target exists at a time, since each holds a partial result.
template <class T>
CpTarget<Wide<T>>& CpProblem<T>::get_target(Index rank) {
  if (!target_ || rank != target_rank_) {
    target_.reset();
    const double lost = is_compressed() ? core_->lost() : 0;
    target_ = visit_tensor([&](const auto& tensor) { return make_target(tensor, rank, lost, missing_.share); });
    target_rank_ = rank;
  }
  return *target_;
}

template <class T>
void CpProblem<T>::begin_run(CpPoint<W> point) {
  CpTarget<W>& target = get_target(point.model.rank());
  solver_->begin(target, std::move(point));
}

template <class T>
CpModel<Wide<T>> CpProblem<T>::convert_given(CpModel<W> model) const {
  make_feasible(model, objective_);
  if (x_.norm > 0) model.weights = (model.weights * x_.scale / x_.scaled_norm()).cwiseMin(1e30);
  return model;
}

// Only the ridge reads the weights of a start, and it trusts them only if the start is better than the zero model and
// of about the right size: at the best size, it gains its own squared norm.
template <class T>
CpPoint<Wide<T>> CpProblem<T>::make_given_start() {
  CpModel<W> model = *std::exchange(given_, std::nullopt);
  if (objective_.l2 == 0) return {std::move(model)};
  const Estimate estimate = CpState<W>{get_target(options_.rank), objective_, {}}.exact_estimate(model);
  const double gain = 1 - estimate.objective();
  const bool trusted = gain > 0 && gain < 4 * model.squared_norm();
  return {std::move(model), trusted ? estimate : Estimate{}};
}

// The result of a search on the core, with zeros in the missing entries and no bounds.
template <class T>
CpModel<Wide<T>> CpProblem<T>::make_relaxed_start(Deadline& deadline) const {
  constexpr double kRidge = 1e-6;
  constexpr StopRule kRule{.tol = 1e-6, .factor_tol = -1, .max_iter = 100, .time_limit = 0};
  CpOptions relaxed = options_;
  relaxed.objective = {objective_.free_modes, kRidge};
  relaxed.core_sizes.clear();
  CpProblem<W> problem(ScaledTensor<W>(core_->tensor().local), std::move(relaxed), std::nullopt);
  Search search(problem, {.start_count = 1, .exchanges = true, .adds_ridge = false, .seed = options_.seed}, kRule,
                deadline);
  search.begin();
  do {
    search.step();
    Execution::poll();
  } while (!search.is_complete() && !deadline.should_interrupt());
  search.conclude(StopReason::none);
  CpModel<W> model(problem.get_best_model().factors);
  core_->expand(model);
  return model;
}

template <class T>
void CpProblem<T>::begin_start(Index start_index, Random random, Deadline& deadline) {
  ended_ = {};
  if (given_) return begin_run(make_given_start());
  const Index repetition = start_index - std::ssize(options_.first_kinds);
  const StartKind kind = repetition < 0 ? options_.first_kinds[start_index]
                                        : options_.repeated_kinds[repetition % options_.repeated_kinds.size()];
  std::optional<CpModel<W>> model;
  if (core_ && is_constrained() && start_index == 0 && kind != StartKind::random) {
    model = make_relaxed_start(deadline);
    free_workspace();
  } else if (missing_.chained && options_.grows && is_grown(start_index)) {
    model = grown_start(x_, get_target(options_.rank), objective_, options_.rank, get_observed_fraction(), random,
                        deadline);
  }
  if (!model) {
    CpTarget<W>& target = get_target(options_.rank);
    model = visit_tensor([&](const auto& tensor) { return make_start(kind, tensor, target, options_.rank, random); });
  }
  make_feasible(*model, objective_);
  begin_run({std::move(*model)});
}

template <class T>
void CpProblem<T>::begin_contraction(int failure_count, Random random) {
  CpModel<W> model = std::exchange(ended_, {}).model;
  free_workspace();
  if (model.rank() < options_.rank) model = append_candidates(model, candidates_, 1);
  constexpr double kMaxCoreWorkspace = 1 << 20;  // entries
  const bool is_small = std::pow(model.rank(), x_.order() + 1) <= kMaxCoreWorkspace;
  if (select_exchange_kind(failure_count, options_.rank) == ExchangeKind::append_one && x_.order() > 2 && is_small) {
    model = decompose_model(model, options_.rank, random);
  }
  remove_cheapest_components(model, compute_observed_fractions(x_, model), options_.rank);
  make_feasible(model, objective_);
  candidates_ = {};
  continues_degenerate_ = best_.degenerate;
  begin_run({std::move(model)});
}

template <class T>
void CpProblem<T>::move_best_to_tensor() {
  if (!is_compressed()) return;
  core_->expand(best_.model);
  best_.estimate.noise = std::numeric_limits<double>::infinity();
  target_.reset();
  core_.reset();
}

template <class T>
void CpProblem<T>::begin_refinement() {
  move_best_to_tensor();
  begin_run(std::exchange(best_, {}));
}

template <class T>
void CpProblem<T>::begin_stored_run(const ResumeState& state, const std::string& prefix) {
  Matrices<W> factors;
  for (int mode = 0; mode < x_.order(); ++mode) {
    factors.push_back(state.get_matrix<W>(get_factor_name(prefix, mode), x_.shape[mode], options_.rank));
  }
  CpModel<W> model(std::move(factors));
  std::ranges::copy(state.get_vector(prefix + "weights", options_.rank), model.weights.begin());
  model = convert_given(std::move(model));
  const Estimate estimate = CpState<W>{get_target(options_.rank), objective_, {}}.exact_estimate(model);
  begin_run({std::move(model), estimate});
}

template <class T>
RunResult CpProblem<T>::end_run(StopReason reason) {
  ended_ = solver_->end(reason);
  // Such a run can be too short to show the growth again.
  if (std::exchange(continues_degenerate_, false) && !ended_.exact) {
    ended_.degenerate |= cancellation(ended_.model, x_.precision()) > kMarkedCancellation;
  }
  objective_ = options_.objective;
  ended_.estimate.penalty = objective_.penalty(ended_.model.weights);
  const Estimate& estimate = ended_.estimate;
  return {estimate.error(), std::sqrt(std::max(0.0, estimate.objective())), ended_.exact, ended_.degenerate};
}

// Exchanges

template <class T>
ResidualVerdict CpProblem<T>::test_residual(bool may_be_negligible, Random random, Deadline& deadline) {
  constexpr double kNoiseMargin = 1.4;
  constexpr Index kMaxCandidates = 16, kMaxCandidateEntries = 1 << 16;
  // A matrix without constraints has no local minimum.
  if (std::ranges::count_if(x_.shape, [](Index size) { return size > 1; }) <= 2 && !is_constrained()) {
    return ResidualVerdict::negligible;
  }
  if (std::exchange(is_core_conclusive_, false) && may_be_negligible) return ResidualVerdict::negligible;

  // Squared norms over the observed entries. No component of the residual can gain more than the whole residual.
  const double fraction = get_observed_fraction();
  const double removal_cost = compute_observed_fractions(x_, best_.model).minCoeff() * bound_removal_cost(best_.model);
  const double squared_error =
      std::max(best_.estimate.squared_error - (is_compressed() ? core_->lost() : 0), x_.precision() * x_.precision());
  if (may_be_negligible && squared_error < kNegligibleResidualRatio * removal_cost) {
    is_core_conclusive_ = is_compressed() && !core_->may_hide_component(removal_cost);
    return ResidualVerdict::negligible;
  }

  free_workspace();
  return visit_tensor([&](const auto& tensor) {
    const Index count = std::clamp<Index>(kMaxCandidateEntries / sum_sizes(tensor), 2, kMaxCandidates);
    const ResidualProbe probe{count, std::sqrt(squared_error),
                              may_be_negligible ? std::sqrt(fraction * kWeakGainRatio * removal_cost) : 0};
    candidates_ = find_residual_components(tensor, best_.model, objective_, probe, random, deadline);
    const double weight = candidates_.weights.maxCoeff();
    const bool is_noise = weight < kNoiseMargin * probe.error * estimate_noise_weight(tensor);
    if (weight < probe.weak_weight) return is_noise ? ResidualVerdict::negligible : ResidualVerdict::weak;
    return is_noise ? ResidualVerdict::noise : ResidualVerdict::structured;
  });
}

template <class T>
void CpProblem<T>::begin_expansion(int failure_count, Random random) {
  free_workspace();
  const Index max_count = candidates_.rank() / 2;
  CpModel<W> model = best_.model;
  switch (select_exchange_kind(failure_count, options_.rank)) {
    case ExchangeKind::append_many:
      if (!is_compressed()) model = make_greedy_model(x_, std::move(model), objective_);  // for few nonzeros
      if (is_compressed() || 1 - model.weights.squaredNorm() >= best_.estimate.squared_error) {
        model = append_candidates(best_.model, candidates_, max_count);
      }
      break;
    case ExchangeKind::replace_one:
      remove_cheapest_components(model, compute_observed_fractions(x_, model), model.rank() - 1, failure_count / 2);
      break;
    case ExchangeKind::split:
      model = split_components(model, max_count, failure_count > 2, random);
      break;
    case ExchangeKind::append_one:
      model = append_candidates(model, candidates_, 1);
  }
  make_feasible(model, objective_);
  expansion_ = {};
  begin_run({std::move(model)});
}

template <class T>
bool CpProblem<T>::step_expansion(const StopRule& rule) {
  const long max_iterations = solver_->get_model().rank() < options_.rank ? 30 : 15;
  constexpr double kTolerance = 1e-4;
  expansion_.step(*solver_, {kTolerance, -1, std::min(rule.max_iter, max_iterations), rule.time_limit});
  if (expansion_.reason == StopReason::none) return false;
  ended_ = solver_->end(expansion_.reason);
  return true;
}

// The automatic ridge

template <class T>
double CpProblem<T>::compute_visibility() {
  const CpModel<W>& model = solver_->get_model();
  const RowVector<double> fractions = compute_observed_fractions(x_, model) / get_observed_fraction();
  const double min_fraction = (model.weights.array() > 0).select(fractions, 1).minCoeff();
  return std::min(min_fraction, convert_to_visibility(get_observed_fraction() * model.squared_norm()));
}

// The noise variance over the variance of a factor's entries, as a Gaussian prior on them gives, times a margin. A
// ridge shrinks a component of weight w by the fraction l2 balance(w) / (observed fraction), which is capped for a
// typical w.
template <class T>
double CpProblem<T>::set_ridge(double noise_error) {
  constexpr double kMargin = 3;
  const double fraction = get_observed_fraction(), noise_energy = noise_error * noise_error;
  const double typical_weight = std::sqrt(std::max(0.0, 1 - noise_energy) / (fraction * options_.rank));
  CpPoint<W> point = solver_->end(StopReason::none);
  const bool had_ridge = objective_.l2 > 0;
  objective_.l2 = std::min(kMargin * noise_energy * sum_sizes(x_) / (fraction * x_.size()),
                           kMaxRidgeShrinkage * fraction / objective_.balance(typical_weight));
  point.estimate.penalty = objective_.penalty(point.model.weights);
  // Without an estimate, the first sweep ignores the weights, which may have grown too large for the ridge to act on.
  begin_run({std::move(point.model), had_ridge ? point.estimate : Estimate{}});
  return objective_.l2;
}

// Checkpoints

template <class T>
void CpProblem<T>::archive(Archive& archive, bool is_running) {
  archive(objective_.l2, is_core_conclusive_, ended_, best_, candidates_, expansion_, continues_degenerate_);
  if (archive.value(core_.has_value())) {
    Compression<W> restored;
    archive(core_ ? core_->compression() : restored);
    if (!core_) core_.emplace(x_, std::move(restored));
  }
  if (!is_running) return;
  CpTarget<W>& target = get_target(archive.value(target_rank_));
  archive(target);
  solver_->archive(archive, target);
}

template <class T>
void CpProblem<T>::export_model(ModelSlot slot, ResumeState& state, const std::string& prefix) const {
  CpModel<W> model = slot == ModelSlot::best ? best_.model : solver_->get_model();
  if (is_compressed()) core_->expand(model);
  for (int mode = 0; mode < x_.order(); ++mode) state.put_matrix(get_factor_name(prefix, mode), model.factors[mode]);
  model.weights = model.weights * x_.scaled_norm() / x_.scale;
  state.put_vector(prefix + "weights", {model.weights.begin(), model.weights.end()});
}

// The result

// In single precision, the cheapest way that is accurate: the estimate, then the residual of a model that is formed in
// that precision, whose roundings average out over a large residual, and then the residual in double precision.
template <class T>
double CpProblem<T>::compute_final_error() {
  const CpModel<W>& model = best_.model;
  const Estimate& estimate = best_.estimate;
  const bool averages = !std::is_same_v<T, W> && x_.size() >= kEntriesToAverage &&
                        get_observed_fraction() * estimate.squared_error > 1e-4 * model.weights.squaredNorm();
  const bool known = averages ? estimate.noise == 0 || (!x_.has_gaps() && estimate.averages_out(model.concentration()))
                              : std::is_same_v<T, W> && estimate.is_final();
  return known ? estimate.error() : std::sqrt(get_target(options_.rank).squared_error(model, !averages));
}

template <class T>
double CpProblem<T>::finalize_model() {
  CpModel<W>& model = best_.model;
  const double l2 = options_.objective.l2;
  if (x_.norm == 0) {
    Matrices<W> factors;
    for (const Index size : x_.shape) factors.push_back(Matrix<W>::Ones(size, options_.rank));
    model = given_ ? std::move(*given_) : CpModel<W>(std::move(factors));
    model.weights.setZero();
    if (l2 > 0) component_ridges_.resize(options_.rank);
    return 0;
  }
  move_best_to_tensor();
  standardize(model, objective_);
  const double error = compute_final_error();
  for (const double weight : model.weights) {
    if (l2 > 0) component_ridges_.push_back(l2 * objective_.balance(weight));
  }
  model.weights = model.weights * x_.scaled_norm() / x_.scale;
  if (!(model.weights.maxCoeff() <= std::numeric_limits<Real<T>>::max())) {
    throw std::invalid_argument("the model's weights are too large for its dtype; scale x down");
  }
  return error;
}

template <class T>
void CpProblem<T>::pack(Packer& packer) const {
  for (const Matrix<W>& factor : best_.model.factors) packer.add<T>(view(factor));
  packer.add<Real<T>>(MatrixView<double>{best_.model.weights.data(), 1, options_.rank, options_.rank});
}

#define INSTANTIATE(T) template class CpProblem<T>;
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
