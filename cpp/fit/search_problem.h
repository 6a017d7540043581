// What the search needs of a kind of model. An implementation holds two models: the current run's, and the best.
#pragma once

#include "base/deadline.h"
#include "base/random.h"
#include "fit/record.h"
#include "fit/resume_state.h"

namespace polyad {

// Where a run has ended.
struct RunResult {
  double error = 0;
  double objective = 0;  // its square root, by which runs are ranked
  bool is_exact = false, is_degenerate = false;
};

// The residual's strongest component, beside the model's cheapest.
enum class ResidualVerdict {
  negligible,  // too weak to replace it, and either noise or part of a negligible residual
  weak,        // too weak to replace it, but not noise
  noise,       // strong enough to replace it, but no stronger than a fit to white noise
  structured,  // strong enough to replace it, and not noise
};

// Fractions of what removing the model's cheapest component costs. A component of the residual is too weak below the
// first. The whole residual is negligible below the second, which spares the search for its components.
inline constexpr double kWeakGainRatio = 0.5, kNegligibleResidualRatio = 0.1;

// The automatic ridge shrinks a sound part of a model by at most this fraction, however large the error is.
inline constexpr double kMaxRidgeShrinkage = 0.02;

struct ProblemTraits {
  double iteration_work;    // the approximate multiply-adds of the latest iteration
  bool is_compressed;       // runs are on a compressed core, until `begin_refinement`
  bool is_undersampled;     // local minima can have any residual, so no residual is negligible
  bool has_missing;         // the model can grow without bound in the missing entries
  bool converges_steadily;  // the recent rate of a run predicts its final error
};

// Whether few observed entries determine each parameter, or they link distant slices only through a chain of others.
inline bool is_undersampled(const Layout& layout, const Gaps& missing, double parameter_count) {
  const double min_entries_per_parameter = missing.share > 0 ? 8 : 2.5;
  return missing.chained || (1 - missing.share) * layout.size() < min_entries_per_parameter * parameter_count;
}

// From the mean square of a whole model over that of the observed entries. The power makes an excess of 9% as
// suspect as a single component that is half hidden.
inline double convert_to_visibility(double relative_energy) { return std::pow(relative_energy, -8); }

inline double sum_sizes(const Layout& layout) { return std::accumulate(layout.shape.begin(), layout.shape.end(), 0.0); }

enum class ModelSlot { current, best };

class SearchProblem : public Iteration {
 public:
  // The work before the first run. Returns false if the model needs no iterations.
  virtual bool prepare(bool may_compress) = 0;
  virtual ProblemTraits get_traits() const = 0;

  // Each begins a run, which `step` advances. A contraction begins from the expanded model, back at the requested rank.
  // A refinement begins from the best model, on the tensor itself.
  virtual void begin_start(Index start_index, Random random, Deadline& deadline) = 0;
  virtual void begin_contraction(int failure_count, Random random) = 0;
  virtual void begin_refinement() = 0;
  virtual void begin_stored_run(const ResumeState& state, const std::string& prefix) = 0;

  // The model of the run becomes the best one if `keep_as_best` follows.
  virtual RunResult end_run(StopReason reason) = 0;
  virtual void keep_as_best() = 0;

  // Examines the residual of the best model. The components that it finds serve the next expansion.
  virtual ResidualVerdict test_residual(bool may_be_negligible, Random random, Deadline& deadline) = 0;

  // Fits the best model at another rank, mostly a higher one, in a way that varies with `failure_count`.
  // `step_expansion` returns whether that is complete.
  virtual void begin_expansion(int failure_count, Random random) = 0;
  virtual bool step_expansion(const StopRule& rule) = 0;

  // About 1 if all of the current model is as large in the observed entries as in the missing ones. It tends to 0 as
  // a part grows in the missing entries.
  virtual double compute_visibility() = 0;

  // Penalizes the current run as suits noise of this relative error, and returns the ridge. 0 removes the penalty.
  virtual double set_ridge(double noise_error) = 0;

  // `is_running` is true between a `begin_` call and the end of that run or expansion.
  virtual void archive(Archive& archive, bool is_running) = 0;
  virtual void export_model(ModelSlot slot, ResumeState& state, const std::string& prefix) const = 0;

  // Converts the best model to the result, and returns its error. Only the three methods below may follow.
  virtual double finalize_model() = 0;
  virtual const Gaps& get_missing_pattern() const = 0;
  virtual std::vector<double> get_report_details() const = 0;
  virtual void pack(Packer& packer) const = 0;
};

}  // namespace polyad
