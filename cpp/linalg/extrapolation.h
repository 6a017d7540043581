// Speeds up any alternating method, by beginning each sweep from a point ahead of the last one's end.
#pragma once

#include "base/archive.h"
#include "base/iteration.h"

namespace polyad {

class Alternation {
 public:
  virtual ~Alternation() = default;
  virtual Progress sweep(const StopRule& rule) = 0;

  // The model as a vector of reals.
  virtual void pack(std::vector<double>& point) const = 0;

  // Moves to the nearest valid model, remembering the present one and its error.
  virtual void leap(const std::vector<double>& point) = 0;

  // Goes back to that model if the sweep after the leap ended worse. Returns its error then, and otherwise -1.
  virtual double retreat_if_worse() = 0;
};

template <class W>
void append_reals(std::vector<double>& point, const W* data, Index size) {
  const auto* reals = reinterpret_cast<const double*>(data);
  point.insert(point.end(), reals, reals + size * (is_complex<W> ? 2 : 1));
}

// Returns the first real that was not read.
template <class W>
const double* read_reals(W* data, Index size, const double* point) {
  const Index count = size * (is_complex<W> ? 2 : 1);
  std::copy_n(point, count, reinterpret_cast<double*>(data));
  return point + count;
}

// Anderson mixing is quickest near a minimum, and momentum in a curved valley. Each gives way to the other when it
// fails.
class Extrapolation {
 public:
  void restart() { *this = {}; }

  // One sweep. It never raises the objective.
  Progress step(Alternation& method, const StopRule& rule);

  void archive(Archive& archive) {
    archive(sweeps_, streak_, small_gains_, last_gain_, plunging_, started_, by_anderson_);
  }

 private:
  struct Sweep {
    std::vector<double> end, move;

    void archive(Archive& archive) { archive(end, move); }
  };

  bool is_history_full() const;
  void copy_latest_end();
  void mix_by_anderson();
  void add_momentum();

  std::vector<Sweep> sweeps_;  // the latest few since a retreat
  std::vector<double> start_;
  long streak_ = 0;
  int small_gains_ = 0;  // in a row
  double last_gain_ = kInconclusive;
  bool plunging_ = true, started_ = false, by_anderson_ = true;
};

}  // namespace polyad
