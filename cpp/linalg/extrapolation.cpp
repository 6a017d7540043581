#include "linalg/extrapolation.h"

#include "linalg/normal_equations.h"

namespace polyad {
namespace {

constexpr std::size_t kMinSweeps = 2, kMaxSweeps = 6;  // in the history
constexpr std::size_t kExtraSweepBytes = 8 << 20;      // for the sweeps beyond kMinSweeps
constexpr int kSmallGainsToStop = 3;                   // one small gain may only be a leap that went astray
constexpr double kPlunge = 5;

auto as_row(std::vector<double>& point) { return Eigen::Map<RowVector<double>>(point.data(), std::ssize(point)); }

}  // namespace

bool Extrapolation::is_history_full() const {
  if (sweeps_.size() < kMinSweeps) return false;
  const std::size_t sweep_bytes = 2 * sizeof(double) * sweeps_.back().end.size();
  return sweeps_.size() >= kMaxSweeps || (sweeps_.size() + 1 - kMinSweeps) * sweep_bytes > kExtraSweepBytes;
}

// Sets start_ to the latest end, in the storage of the oldest move if that sweep is about to be evicted.
void Extrapolation::copy_latest_end() {
  if (is_history_full()) start_ = std::move(sweeps_.front().move);
  start_ = sweeps_.back().end;
}

// The mixture of the remembered ends whose same mixture of moves is shortest.
void Extrapolation::mix_by_anderson() {
  Sweep& last = sweeps_.back();
  const Index count = std::ssize(sweeps_) - 1;
  Matrix<double> differences, gram = Matrix<double>::Zero(count, count), shares = Matrix<double>::Zero(1, count);
  for_blocks({0, std::ssize(last.move)}, 4096, [&](Range block) {
    const auto move_of = [&](Sweep& sweep) {
      return Eigen::Map<RowVector<double>>(&sweep.move[block.begin], block.size());
    };
    differences.resize(count, block.size());
    for (Index i = 0; i < count; ++i) {
      differences.row(i) = move_of(last) - move_of(sweeps_[i]);
      shares(0, i) += differences.row(i).dot(move_of(last));
      for (Index j = 0; j <= i; ++j) gram(j, i) = gram(i, j) += differences.row(i).dot(differences.row(j));
    }
  });
  PseudoInverse<double> inverse;
  gram.diagonal() *= 1 + 1e-10;
  inverse.compute(gram, epsilon<double>);
  inverse.apply(span(shares), view(shares));
  copy_latest_end();
  for (Index i = 0; i < count; ++i) as_row(start_) -= shares(0, i) * (as_row(last.end) - as_row(sweeps_[i].end));
}

// Nesterov's momentum, which builds up while sweeps succeed.
void Extrapolation::add_momentum() {
  std::vector<double>&latest = sweeps_.back().end, &previous = sweeps_[sweeps_.size() - 2].end;
  copy_latest_end();
  as_row(start_) += streak_ / (streak_ + 3.0) * (as_row(latest) - as_row(previous));
}

Progress Extrapolation::step(Alternation& method, const StopRule& rule) {
  const bool leaps = sweeps_.size() > 1;
  if (leaps) {
    by_anderson_ ? mix_by_anderson() : add_momentum();
    while (is_history_full()) sweeps_.erase(sweeps_.begin());
    method.leap(start_);
  }
  method.pack(start_);
  Progress progress = method.sweep(rule);
  if (const double error = leaps ? method.retreat_if_worse() : -1; error >= 0) {
    sweeps_.clear();
    streak_ /= 2;
    plunging_ = false;
    by_anderson_ = !by_anderson_;
    return {error, kInconclusive};
  }

  ++streak_;
  if (std::exchange(started_, true)) {  // the first sweep's move from a raw start says nothing
    Sweep sweep;
    sweep.end.reserve(start_.size());
    method.pack(sweep.end);
    as_row(start_) = as_row(sweep.end) - as_row(start_);
    sweep.move = std::exchange(start_, {});
    sweeps_.push_back(std::move(sweep));
  }
  small_gains_ = progress.gain < rule.tol ? small_gains_ + 1 : 0;
  // Gains that have plunged from the start leave no slow stretch to wait for.
  plunging_ &= std::exchange(last_gain_, progress.gain) > kPlunge * progress.gain || std::isinf(progress.gain);
  if (small_gains_ > 0 && small_gains_ < kSmallGainsToStop && !(plunging_ && streak_ > 2))
    progress.gain = kInconclusive;
  return progress;
}

}  // namespace polyad
