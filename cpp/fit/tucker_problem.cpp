#include "fit/tucker_problem.h"

#include "tucker/completion.h"
#include "tucker/exchange.h"
#include "tucker/hooi.h"

namespace polyad {
namespace {

template <class T, class P>
class TuckerProblem final : public SearchProblem {
 public:
  using W = Wide<T>;

  TuckerProblem(const Source& x, const HosvdOptions& options, bool iterates, Matrices<W> given)
      : x_(x, get_call_without_missing(options, iterates)),
        missing_(x_),
        options_(options),
        iterates_(iterates),
        given_(std::move(given)),
        completion_(x_) {}

  bool prepare(bool) override {
    if (!iterates_) best_ = hosvd<T, P>(x_, options_);
    return iterates_;
  }

  ProblemTraits get_traits() const override {
    double parameter_count = 1, column_count = 0;
    for (int mode = 0; mode < x_.order(); ++mode) parameter_count *= get_rank(mode);
    for (int mode = 0; mode < x_.order(); ++mode) {
      if (options_.ranks[mode] == kKeepMode) continue;
      const double rank = get_rank(mode);
      parameter_count += rank * x_.shape[mode];
      column_count += is_completion() ? rank * (rank + 3) / 2 + 30 : rank;
    }
    return {
        .iteration_work = std::max(column_count, 16.0) * x_.size() + 100 * parameter_count + 1e5,
        .is_compressed = false,
        .is_undersampled = is_completion() && is_undersampled(x_, missing_, parameter_count),
        .has_missing = is_completion(),
        .converges_steadily = true,
    };
  }

  void begin_start(Index start_index, Random random, Deadline& deadline) override {
    if (!given_.empty()) return begin_from_bases(given_);
    if (missing_.chained && is_grown(start_index + 1) && count_reduced_modes() > 0) {
      begin_run(projection_on<T, P>(x_, draw_bases(random)));
      if (completion_.restart_als().grow(get_observed_fraction(), random, deadline)) return;
    }
    if (is_completion() && can_impute() && start_index == (missing_.chained ? 3 : 1)) {  // a start that is never grown
      return begin_from_bases(grow_ranks<T, P>(x_, options_.ranks, deadline));
    }
    start_index == 0 ? begin_run(hosvd<T, P>(x_, options_)) : begin_from_bases(draw_bases(random));
  }

  void begin_contraction(int, Random) override { begin_from_bases(std::exchange(contraction_, {}).bases); }

  void begin_refinement() override {
    if (is_completion()) best_.estimate = exact_estimate(x_, best_.model, false);
    begin_run(std::exchange(best_, {}));
  }

  void begin_stored_run(const ResumeState& state, const std::string& prefix) override {
    Matrices<W> bases(x_.order());
    Shape ranks = x_.shape;
    for (int mode = 0; mode < x_.order(); ++mode) {
      if (options_.ranks[mode] == kKeepMode) continue;
      const Index rank = options_.ranks[mode] == kChooseRank ? ResumeState::kAnySize : options_.ranks[mode];
      bases[mode] = state.get_matrix<W>(get_factor_name(prefix, mode), x_.shape[mode], rank);
      ranks[mode] = bases[mode].cols();
      if (ranks[mode] < 1 || ranks[mode] > x_.shape[mode]) {
        throw std::invalid_argument("checkpoint array " + get_factor_name(prefix, mode) + " has an impossible rank");
      }
    }
    if (!is_completion()) return begin_from_bases(std::move(bases));
    // C order is the Fortran order of the reversed shape, and the packer reverses a tensor in Fortran order.
    const auto* entries = reinterpret_cast<const W*>(state.get_array<W>(prefix + "core", ranks).values.data());
    TuckerModel<P> model{Tensor<P>(Layout{ranks, x_.fortran}), std::move(bases)};
    Packer(reinterpret_cast<std::byte*>(model.core.data()))
        .add<P>(TensorView<W>{{Shape(ranks.rbegin(), ranks.rend()), x_.fortran}, entries});
    const Estimate estimate = exact_estimate(x_, model, false);
    begin_run({std::move(model), estimate});
  }

  Progress step(const StopRule& rule) override {
    Progress progress = get_iteration().step(rule);
    const bool is_falling = progress.gain > 0.1;
    if (progress.verdict == StopReason::none && !is_falling && exceeds_energy(kDivergedEnergy) && has_ridge_) {
      progress.verdict = StopReason::degenerate;
    }
    if (exceeds_energy(kExtremeEnergy)) progress.verdict = StopReason::degenerate;
    return progress;
  }

  RunResult end_run(StopReason reason) override {
    const bool is_diverged = exceeds_energy(kDivergedEnergy);
    const bool is_extreme = exceeds_energy(kExtremeEnergy);
    ended_ = get_iteration().release();
    const double margin = x_.precision() < 1e-12 ? 1e4 : 4;  // for a fit that is not well conditioned
    const bool is_exact =
        reason != StopReason::degenerate && ended_.estimate.squared_error <= margin * rounding_energy(x_);
    const double error = ended_.estimate.error();
    // An extreme model is worth less than the zero model, so that any other run replaces it.
    return {error, is_extreme ? 1 + error : error, is_exact,
            reason == StopReason::degenerate || (is_diverged && !is_exact)};
  }

  void keep_as_best() override { best_ = std::exchange(ended_, {}); }

  // The extra columns of an expansion collect the strongest part of the residual. Energies are in units of ‖x‖², and
  // include the missing entries.
  ResidualVerdict test_residual(bool may_be_negligible, Random random, Deadline& deadline) override {
    constexpr double kFaintEnergy = 0.025, kNoiseMargin = 3;
    // The HOSVD of one mode, or of a matrix, is the global minimum.
    if (count_reduced_modes() == 0 || (!is_completion() && (count_reduced_modes() == 1 || x_.order() == 2))) {
      return ResidualVerdict::negligible;
    }
    const double fraction = get_observed_fraction(), squared_error = best_.estimate.squared_error / fraction;
    const Tensor<W> core = copy_relative(best_.model.core, x_.scale);
    const std::vector<int> modes = best_.model.reduced_modes();
    double min_cost = std::numeric_limits<double>::infinity(), max_cost = 0;
    for (const int mode : modes) {  // slices beyond the product of the other ranks are zero, and do not count
      const Index useful_rank = std::min(core.shape[mode], core.size() / core.shape[mode]);
      const double cost = compute_slice_energy(core, mode, useful_rank - 1);
      min_cost = std::min(min_cost, cost);
      max_cost = std::max(max_cost, cost);
    }
    const double weak_gain = may_be_negligible ? kWeakGainRatio * min_cost : 0;
    if (squared_error < weak_gain) return ResidualVerdict::negligible;

    expand_best(random, deadline);
    double gain = 0, noise_gain = 0;
    for (const int mode : modes) {
      gain = std::max(gain, compute_slice_energy(expanded_.core, mode, core.shape[mode]));
      const double roots = std::sqrt(x_.shape[mode]) + std::sqrt(expanded_.core.size() / expanded_.core.shape[mode]);
      noise_gain = std::max(noise_gain, squared_error / fraction * roots * roots / x_.size());
    }
    if (may_be_negligible && gain < weak_gain) return ResidualVerdict::negligible;
    // The HOSVD leaves out nothing much stronger than the last slices. If those are faint, an exchange gains as little
    // as one on noise does.
    const bool is_faint = max_cost < kFaintEnergy * squared_error && gain < kFaintEnergy * squared_error;
    return is_faint || gain < kNoiseMargin * noise_gain ? ResidualVerdict::noise : ResidualVerdict::structured;
  }

  // Each step of an expansion is one trial contraction, of which the best is kept. The error on the expanded core only
  // estimates the final one, so every second attempt has few trials, which lets other minima through.
  void begin_expansion(int failure_count, Random random) override {
    constexpr Index kMaxTrialEntries = 30'000;
    const Index max_trial_count = failure_count % 2 == 0 ? 8 : 2;
    trials_ = {random, std::clamp<Index>(kMaxTrialEntries / expanded_.core.size(), 1, max_trial_count),
               failure_count > 0};
  }

  bool step_expansion(const StopRule&) override {
    Random* const random = std::exchange(trials_.is_random, true) ? &trials_.random : nullptr;
    Contraction<W> trial = contract_ranks(expanded_, ranks_, random);
    if (contraction_.bases.empty() || trial.error < contraction_.error) contraction_ = std::move(trial);
    return --trials_.remaining_count == 0;
  }

  double compute_visibility() override {
    return convert_to_visibility(get_observed_fraction() * completion_.get_energy());
  }

  // A component that fits noise gains about `noise_gain`, so this ridge limits its mean square to a twentieth of x's.
  double set_ridge(double noise_error) override {
    const double noise_gain = noise_error * noise_error * sum_sizes(x_) / (get_observed_fraction() * x_.size());
    const double ridge = std::min(20 * noise_gain, kMaxRidgeShrinkage) * get_observed_fraction();
    completion_.restart_als().set_ridge(ridge);
    has_ridge_ = ridge > 0;
    return ridge;
  }

  void archive(Archive& archive, bool is_running) override {
    archive(best_, expanded_, contraction_, trials_, has_ridge_, ranks_);
    if (!is_running || expanded_.core.order() > 0) return;
    if (archive.restores() && !is_completion()) hooi_.emplace(x_);
    archive(get_iteration());
  }

  void export_model(ModelSlot slot, ResumeState& state, const std::string& prefix) const override {
    const TuckerState<P> current = slot == ModelSlot::best ? TuckerState<P>()
                                   : is_completion()       ? completion_.copy_state()
                                                           : hooi_->copy_state();
    const TuckerModel<P>& model = (slot == ModelSlot::best ? best_ : current).model;
    Packer(reinterpret_cast<std::byte*>(state.add_array<W>(prefix + "core", model.core.shape)))
        .add<W>(model.core.view());
    for (const int mode : model.reduced_modes()) state.put_matrix(get_factor_name(prefix, mode), model.bases[mode]);
  }

  double finalize_model() override {
    if (is_completion() && !entries_of(best_.model.core).allFinite()) {
      throw std::invalid_argument("the model's core is too large for its dtype; scale x down, or lower the ranks");
    }
    if (best_.estimate.is_final() && (std::is_same_v<T, W> || !iterates_)) return best_.estimate.error();
    const auto averaged = options_.max_error == 0 ? averaged_estimate(x_, best_.model) : std::nullopt;
    return (averaged ? *averaged : exact_estimate(x_, best_.model, true)).error();
  }

  const Gaps& get_missing_pattern() const override { return missing_; }

  std::vector<double> get_report_details() const override {
    return {best_.model.core.shape.begin(), best_.model.core.shape.end()};
  }

  void pack(Packer& packer) const override {
    packer.add<T>(best_.model.core.view());
    for (const int mode : best_.model.reduced_modes()) packer.add<T>(view(best_.model.bases[mode]));
  }

 private:
  // The model's mean square, over that of the observed entries, at which it is degenerate: unless it is exact, and
  // in any case.
  static constexpr double kDivergedEnergy = 20, kExtremeEnergy = 1e6;

  // The name of the call for an error message, if it cannot handle missing entries.
  static const char* get_call_without_missing(const HosvdOptions& options, bool iterates) {
    if (!iterates) return "hosvd";
    return std::ranges::count(options.ranks, kChooseRank) > 0 ? "the choice of ranks" : nullptr;
  }

  bool is_completion() const { return x_.has_gaps() && x_.norm > 0; }
  bool can_impute() const { return x_.thickest().size() <= x_.spare_bytes / Index{sizeof(P)}; }
  double get_observed_fraction() const { return 1 - missing_.share; }
  int count_reduced_modes() const { return x_.order() - std::ranges::count(options_.ranks, kKeepMode); }
  Index get_rank(int mode) const {
    return !ranks_.empty() ? ranks_[mode] : options_.ranks[mode] == kKeepMode ? x_.shape[mode] : options_.ranks[mode];
  }

  TuckerIteration<P>& get_iteration() {
    if (is_completion()) return completion_;
    return *hooi_;
  }

  bool exceeds_energy(double ratio) const {
    return is_completion() && !(get_observed_fraction() * completion_.get_energy() <= ratio);
  }

  // In units of ‖x‖, where `scale` gives those of x_.scale x.
  Tensor<W> copy_relative(const Tensor<P>& core, double scale) const {
    Tensor<W> result = scaled_copy<W>(core, scale);
    entries_of(result) /= x_.scaled_norm();
    return result;
  }

  // Missing entries are imputed, or else zero. Either way, a weight makes up for the part of the signal that they lack.
  void expand_best(Random& random, Deadline& deadline) {
    const double weight = 1 / get_observed_fraction();
    const auto keep_expanded = [&](TuckerModel<P> model, double scale) {
      expanded_ = {copy_relative(model.core, scale), std::move(model.bases)};
    };
    if (is_completion() && can_impute()) {
      const Tensor<P> imputed = impute_missing(x_, best_.model, weight);
      const ScaledTensor<P> complete(x_, imputed.view());
      if (complete.norm < kMaxImputedNorm)
        return keep_expanded(expand_ranks<P, P>(complete, best_.model.bases, random, deadline), 1);
    }
    keep_expanded(expand_ranks<T, P>(x_, best_.model.bases, random, deadline), weight * x_.scale);
  }

  Matrices<W> draw_bases(Random& random) const {
    Matrices<W> bases(x_.order());
    for (int mode = 0; mode < x_.order(); ++mode) {
      if (options_.ranks[mode] != kKeepMode) bases[mode] = random.matrix<W>(x_.shape[mode], get_rank(mode));
    }
    return bases;
  }

  void begin_run(TuckerState<P> start) {
    ranks_ = start.model.core.shape;
    expanded_ = {};
    has_ridge_ = false;
    if (!is_completion()) hooi_.emplace(x_);
    get_iteration().begin(std::move(start));
  }

  void begin_from_bases(Matrices<W> bases) {
    begin_run(projection_on<T, P>(x_, std::move(bases)));
    if (is_completion()) completion_.restart_als().fit_core();
  }

  ScaledTensor<T> x_;
  Gaps missing_;
  HosvdOptions options_;
  bool iterates_;
  Matrices<W> given_;
  Shape ranks_;  // once a run has begun

  std::optional<Hooi<T, P>> hooi_;
  Completion<T, P> completion_;
  bool has_ridge_ = false;
  TuckerState<P> ended_, best_;

  TuckerModel<W> expanded_;  // its core is in units of ‖x‖
  Contraction<W> contraction_;
  struct Trials {
    Random random{0, 0};
    Index remaining_count = 0;
    bool is_random = false;
  } trials_;
};

}  // namespace

template <class T, class P>
std::unique_ptr<SearchProblem> make_tucker_problem(const Source& x, const HosvdOptions& options, bool iterates,
                                                   Matrices<Wide<T>> given) {
  return std::make_unique<TuckerProblem<T, P>>(x, options, iterates, std::move(given));
}

#define INSTANTIATE(T, P)                                                                                     \
  template std::unique_ptr<SearchProblem> make_tucker_problem<T, P>(const Source&, const HosvdOptions&, bool, \
                                                                    Matrices<Wide<T>>);
POLYAD_FOR_PRECISIONS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
