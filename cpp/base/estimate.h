// Squared errors whose rounding error is known. ‖x‖² − 2⟨x, m⟩ + ‖m‖² is free but cancels; the residual costs a pass.
#pragma once

#include <algorithm>
#include <cmath>

#include "base/iteration.h"

namespace polyad {

// From this many entries on, the roundings of single precision may be left to average out in a reported error.
inline constexpr long kEntriesToAverage = 1 << 22;

// Above this relative error a model is far from exact, and methods that rely on a small residual do not pay.
inline constexpr double kLargeError = 0.2;

struct Estimate {
  double squared_error = std::numeric_limits<double>::infinity();
  double noise = 0;  // 0 if it was summed from the residual
  double penalty = 0;

  double objective() const { return squared_error + penalty; }
  double error() const { return std::sqrt(std::max(0.0, squared_error)); }
  bool resolves(double tol) const { return noise <= 0.2 * tol * objective(); }

  // Whether it has three digits, and can tell the stop rule how it compares with the previous estimate.
  bool suffices(const Estimate& previous, double tol) const {
    const double drop = previous.objective() - objective() - 4 * (noise + previous.noise);
    return squared_error > 1e3 * noise && (tol == 0 || resolves(tol) || drop > 2 * tol * objective());
  }

  // Whether it is good enough to report as the error of a finished fit.
  bool is_final() const { return noise <= 1e-9 * squared_error; }

  // Whether its roundings in single precision average out to leave five digits, which saves a pass. `concentration` is
  // the root of the summed squares of the shares that the rounded numbers have in it.
  bool averages_out(double concentration) const {
    return noise * std::max(0.05, concentration) <= 1e-5 * squared_error;
  }

  double gain_over(const Estimate& previous, double tol) const {
    if (objective() <= 0) return 0;
    const double gain = std::sqrt(previous.objective() / objective()) - 1;
    return gain >= tol || previous.resolves(tol) ? gain : kInconclusive;
  }
};

}  // namespace polyad
