// A start for data whose slices are linked only in a chain. From any start that covers the whole tensor, stretches of
// the chain settle in models that disagree, and no small step reconciles them. So the model is fitted to one small
// block, and grows from there.
#pragma once

#include "base/deadline.h"
#include "base/random.h"
#include "kernels/observations.h"

namespace polyad {

// A slice that has only just joined is held by few entries. This ridge, as a share of its usual Gram, keeps it small.
inline constexpr double kGrowthRidge = 1e-2;

// Three starts in four are grown. The others guard against a block that misleads.
constexpr bool is_grown(Index number) { return number % 4 > 0; }

template <class T>
class Growth {
 public:
  // The block has twice the `ranks`, about a random observed entry. It is whole in a mode whose rank is 0.
  Growth(const ScaledTensor<T>& x, const Shape& ranks, Random& random, Deadline& deadline)
      : observations_(x), deadline_(deadline) {
    for (int mode = 0; mode < x.order(); ++mode) {
      inside_.push_back(Chosen::Ones(x.shape[mode]));
      if (ranks[mode] == 0) continue;
      Index seed;
      const Counts luck = random.matrix<double>(x.shape[mode], 1, 0.5).col(0).array();
      (observations_.in_slices(mode) * luck).maxCoeff(&seed);
      inside_[mode] = observations_.choose_only(mode, seed);
    }
    const auto is_small = [&](int mode) { return inside_[mode].count() < std::min(x.shape[mode], 2 * ranks[mode]); };
    for (Index round = 0; round < 2 * std::ranges::max(ranks); ++round) {
      bool small = false;
      for (int mode = 0; mode < x.order(); ++mode) small |= is_small(mode);
      if (!small || deadline_.should_interrupt() || !widen(kCautious)) break;
    }
  }

  // Calls sweep() between widenings, until the block is the whole tensor. A long chain is hurried, to bound the cost.
  // Returns false if it has not reached every observed entry, as where the data falls into separate blocks.
  // After an interruption by the deadline it returns true, so that no other start takes more time.
  template <class Sweep>
  bool run(const Sweep& sweep) {
    constexpr int kFirstSweeps = 30, kSweeps = 4, kCautiousRounds = 40, kMostRounds = 140;
    const auto run_sweeps = [&](int count) {
      for (int k = 0; k < count && !deadline_.should_interrupt(); ++k) sweep();
      Execution::poll();
    };
    run_sweeps(kFirstSweeps);
    for (int round = 0; round < kMostRounds; ++round) {
      if (deadline_.has_interrupted()) return true;
      if (!widen(round < kCautiousRounds ? kCautious : 0)) break;
      run_sweeps(round < kCautiousRounds ? kSweeps : 1);
    }
    for (int mode = 0; mode < std::ssize(inside_); ++mode) observations_.choose_all(mode);
    for (int mode = 0; mode < std::ssize(inside_); ++mode) {
      if (!inside_[mode].all() && (!inside_[mode] && observations_.in_slices(mode) > 0).any()) return false;
    }
    return true;
  }

  // With zeros in these rows of every factor, the entries outside the block have no say in a sweep.
  void clear_outside(Matrix<Wide<T>>& factor, int mode) const {
    for (Index i = 0; i < factor.rows(); ++i) {
      if (!inside_[mode][i]) factor.row(i).setZero();
    }
  }

 private:
  static constexpr double kCautious = 0.75;

  // Takes in the slices that meet the block in at least this share as many entries as the best of them does.
  bool widen(double share) {
    bool widened = false;
    for (int mode = 0; mode < std::ssize(inside_); ++mode) {
      if (inside_[mode].all()) continue;
      const Counts counts = inside_[mode].select(0, observations_.in_slices(mode));
      widened |= counts.maxCoeff() > 0;
      inside_[mode] = inside_[mode] || counts > share * counts.maxCoeff();
      observations_.choose(mode, inside_[mode]);
    }
    return widened;
  }

  Observations<T> observations_;
  Deadline& deadline_;
  std::vector<Chosen> inside_;
};

}  // namespace polyad
