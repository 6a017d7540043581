// The iteration of a CP fit: chooses the kind of each step, and notices exact and degenerate models.
#pragma once

#include <optional>

#include "cp/als.h"
#include "cp/divergence.h"
#include "cp/gauss_newton.h"

namespace polyad {

enum class CpMethod { automatic, als, gauss_newton };

// How far a start has come, so that it can go on later, or on another target.
template <class W>
struct CpPoint {
  CpModel<W> model;
  Estimate estimate{};
  Pace pace{};
  std::optional<Divergence> divergence{};
  bool degenerate = false;
  bool exact = false;  // the error is what rounding leaves, and the model is not degenerate

  void archive(Archive& archive) { archive(model, estimate, pace, divergence, degenerate, exact); }
};

template <class W>
class CpSolver final : public Iteration {
 public:
  // An error within rounding of this `precision` is exact.
  CpSolver(CpMethod method, const CpObjective& objective, double precision, double observed_share,
           bool is_gauss_newton_costly)
      : method_(method),
        objective_(objective),
        precision_(precision),
        observed_share_(observed_share),
        is_gauss_newton_costly_(is_gauss_newton_costly),
        divergence_(precision) {}

  void begin(CpTarget<W>& target, CpPoint<W> point);
  Progress step(const StopRule& rule) override;
  const CpModel<W>& get_model() const { return state_->model; }
  long get_cg_iteration_count() const { return cg_iteration_count_; }  // of the latest step
  CpPoint<W> end(StopReason reason);

  // Between `begin` on this target and `end`.
  void archive(Archive& archive, CpTarget<W>& target);

 private:
  Progress sweep(const StopRule& rule);
  double rounding_error(const CpModel<W>& model) const {
    return precision_ * std::sqrt(1 + model.weights.squaredNorm());
  }

  bool drop_unprofitable_component();
  bool extrapolates() const;
  bool can_diverge() const;

  CpMethod method_;
  const CpObjective& objective_;
  double precision_, observed_share_;
  bool is_gauss_newton_costly_;
  std::optional<CpState<W>> state_;
  Als<W> als_;
  Extrapolation extrapolation_;
  GaussNewton<W> gauss_newton_;
  Divergence divergence_;
  bool has_large_residual_ = false;  // sweeps are extrapolated while this holds
  long cg_iteration_count_ = 0;
  int sweeps_ = 0;
  double last_gain_ = 0;
};

}  // namespace polyad
