#include "linalg/leading_subspace.h"

#include <optional>

#include "base/parallel.h"
#include "base/random.h"
#include "kernels/copy.h"
#include "kernels/gram.h"
#include "kernels/multiply.h"
#include "kernels/packet.h"
#include "linalg/cholesky.h"
#include "linalg/hermitian_eigen.h"
#include "linalg/jacobi.h"
#include "linalg/orthonormal.h"
#include "linalg/singular_vectors.h"

namespace polyad {
namespace {

constexpr double square(double value) { return value * value; }

// The error that a basis may add, however exact the data.
template <class T>
constexpr double kHarmlessEnergy = square((std::is_same_v<T, Wide<T>> ? 100 : 4) * epsilon<T>);

// Of any sum of the eigenvalues of a matrix of this size, if each has this rounding.
double rounding_of_sum(double noise, Index size) { return 4 * noise * std::sqrt(size); }

// The fewest leading energies that leave out at most `budget`.
Index count_to_keep(const RowVector<double>& energies, double budget) {
  Index count = energies.size();
  for (double left_out = 0; count > 1 && budget >= 0; --count) {
    left_out += energies[count - 1];
    if (left_out > budget) break;
  }
  return count;
}

// One mode of a tensor as a matrix X.
template <class T>
class ModeMatrix {
 public:
  using W = Wide<T>;

  ModeMatrix(const ScaledTensor<T>& x, int mode)
      : x_(x), matrix_(SharedMatrix<T>::of_mode(x, mode)), tall_(rows() > cols()) {}

  Index rows() const { return matrix_.rows; }
  Index cols() const { return matrix_.cols; }

  // X Xᴴ u / ‖x‖², some columns of X at a time, so that the second product finds them in some cache. A `sample`
  // takes only a sixteenth of the columns.
  Matrix<W> gram_times(const Matrix<W>& u, bool sample = false) {
    const Unfolding<T>& local = matrix_.local;
    const Range own = matrix_.own_rows();
    const Matrix<T> conjugate = to_matrix<T>(view(u).row_block(own).conjugate());
    const bool rescales = std::abs(std::ilogb(x_.scale)) >= 20;  // or else squares could overflow
    const double scale = rescales ? x_.scale / square(x_.scaled_norm()) : 1 / square(x_.norm);
    Matrix<W> sum = Matrix<W>::Zero(rows(), u.cols());
    const Index block = std::min(std::max<Index>(1 << 19, x_.thickest().size() / 32) / u.cols() + 1,
                                 std::max<Index>(4096, (1 << 21) / rows()));
    Matrix<T> term(own.size(), u.cols());
    for_blocks({0, local.cols.size()}, sample ? std::min(16 * block, ceil_div(cols(), 8)) : block, [&](Range part) {
      if (sample) part.end = part.begin + ceil_div(part.size(), 16);
      const MatrixSpan<T> half = storage_.matrix(part.size(), u.cols());
      if (own.size() == 0)
        half.eigen().setZero();
      else
        parallel_multiply(half, local.transpose(), part, {0, own.size()}, view(conjugate));
      if (matrix_.rows_are_cut) x_.sum(half.data, half.rows * half.cols);
      if (own.size() == 0) return;
      if (rescales) copy(half, half.view(), x_.scale);
      parallel_multiply(span(term), local, {0, own.size()}, part, half.view().conjugate());
      sum.middleRows(own.begin, own.size()) += term.template cast<W>() * scale;
    });
    x_.sum(sum.data(), sum.size());
    return sum;
  }

  // The rank and a few spare vectors, which speed up subspace iteration.
  static Index padded(Index rank) { return ceil_div(rank + 2 + rank / 8, simd::width<W>) * simd::width<W>; }

  // How many steps of subspace iteration cost as much as the direct method.
  double affordable_steps(Index size) const {
    const double n = rows(), m = cols(), side = std::min(n, m);
    const double step = 2 * n * m * (simd::work<T>(size) + 0.5) + (2 * n + 3 * size + 600) * size * size / 2 + 3e4;
    const double direct = simd::work<T>(side) * (side / 2 + 16) * std::max(n, m) + (1.5 * side + 600) * side * side;
    return 2 * size > side ? 0 : direct / step;
  }

  struct Ritz {
    RowVector<double> energies, squared_residuals;

    bool resolves(Index rank) const { return energies[rank - 1] > 1e4 * epsilon<T> * energies[0]; }
  };

  // A step of subspace iteration that sorts the basis by energy. Returns the Ritz pairs from before it.
  // The energies of white noise lie close to their mean. Shifting by that speeds up the first `shifted` vectors.
  Ritz ritz_step(Matrix<W>& basis, Index shifted = 0) {
    Matrix<W> image = gram_times(basis);
    const HermitianEigen<W> eigen(product(view(basis).adjoint(), view(image)));
    const Matrix<W> rotation = eigen.vectors(basis.cols());
    image = product(view(image), view(rotation));
    basis = product(view(basis), view(rotation));
    const Matrix<W> residuals = image - basis * eigen.values().asDiagonal();
    const double noise = (1 - eigen.values().sum()) / (rows() - basis.cols());
    if (shifted > 0 && noise > 1e4 * epsilon<T> / rows() && 10 * noise < eigen.values()[shifted - 1])
      image.leftCols(shifted) -= noise * basis.leftCols(shifted);
    basis = orthonormalized(std::move(image));
    return {eigen.values(), residuals.colwise().squaredNorm()};
  }

  // Most of the way to the leading vectors, at little cost. The sample may lack a direction altogether, so the
  // vectors are disturbed, and the spare ones are random.
  Matrix<W> sampled_start(const Matrix<W>& random, Index rank) {
    Matrix<W> basis = random;
    for (int step = 0; step < 2; ++step) basis = orthonormalized(gram_times(basis, true));
    basis.rightCols(basis.cols() - rank).setZero();
    return orthonormalized<W>(basis + 1e-3 / std::sqrt(rows()) * random);
  }

  // Whether the direct method's Gram matrix would take over 4 MB and a sixteenth of X.
  bool has_large_gram() const {
    const double n = rows(), m = cols();
    return square(std::min(n, m)) * sizeof(W) > std::max<double>(1 << 22, n * m * sizeof(T) / 16);
  }

  // Subspace iteration, given up if it would cost more than the direct method.
  std::optional<Matrix<W>> iterate(const Truncation& truncation) {
    const Index rank = truncation.rank, size = padded(rank);
    const double budget = affordable_steps(size);
    if (budget < 2.8) return std::nullopt;
    const Matrix<W> random = Random(0, 1).matrix<W>(rows(), size);
    const bool samples = cols() >= std::max<Index>(1 << 16, 128 * rows()) && truncation.slack < 1e-6;
    Matrix<W> basis = samples ? sampled_start(random, rank) : orthonormalized(gram_times(random));
    const bool persists = truncation.frugal && has_large_gram();
    constexpr int kFrugalSteps = 8;
    for (int step = samples ? 1 : 2;; ++step) {
      const Ritz ritz = ritz_step(basis, rank);
      if (persists && step == kFrugalSteps) return basis.leftCols(rank);
      const RowVector<double>& energies = ritz.energies;
      // A Ritz pair misses residual² / gap of energy, and this step has cut that by the squared ratio of energies.
      const double outside = std::max(0.0, energies[size - 1]), weakest = energies[rank - 1];
      if (!(weakest > outside && ritz.resolves(rank))) {
        if (persists) continue;
        return std::nullopt;
      }
      double missed = 0;
      for (Index i = 0; i < rank; ++i) {
        missed += ritz.squared_residuals[i] / (energies[i] - outside) * square(outside / energies[i]);
      }
      const double left_out = 1 - energies.head(rank).sum() - 16 * epsilon<T>;
      const double allowed = std::max(truncation.slack * left_out, kHarmlessEnergy<T>);
      if (missed <= allowed && step > 1) return basis.leftCols(rank);
      const double steps_to_go = std::log(allowed / missed) / (2 * std::log(outside / weakest));
      if (!persists && ((steps_to_go > budget && step > 1) || step > 2 * budget)) return std::nullopt;
    }
  }

  // The spectrum of the short side's Gram matrix in single or double precision, or else its SVD: the first whose
  // rounding does not matter. Calls use(vectors to keep, a function that gives that many of the short side).
  // If only the count is wanted, the spectrum of noisy data need not be found.
  template <class Use>
  auto solve_directly(const Truncation& truncation, bool count_only, const Use& use) const {
    const SharedMatrix<T> wide = tall_ ? matrix_.transpose() : matrix_;
    const auto try_gram = [&]<class P>(P) -> std::optional<decltype(use(0, nullptr))> {
      Matrix<W> gram = gram_of_rows<T, P>(wide, x_.scale);
      if (count_only) {
        const double least = truncation.energy + rounding_of_sum(epsilon<P>, wide.rows);
        const bool possible = least * wide.rows < 1;
        if (possible && eigenvalues_exceed(gram, least * square(x_.scaled_norm()))) return use(wide.rows, nullptr);
        if (!std::is_same_v<P, W> && truncation.energy < epsilon<P>) return std::nullopt;
      }
      const HermitianEigen<W> eigen(std::move(gram));
      const RowVector<double> energies = eigen.values() / square(x_.scaled_norm());
      const std::optional<Index> count = trusted_count(energies, epsilon<P>, truncation);
      if (!count) return std::nullopt;
      return use(*count, [&](Index k) { return eigen.vectors(k); });
    };
    if constexpr (!std::is_same_v<T, W>) {
      if (auto result = try_gram(T{})) return std::move(*result);
    }
    if (auto result = try_gram(W{})) return std::move(*result);
    const SingularVectors<W> svd = singular_vectors(wide, x_.scale);
    const RowVector<double> energies = (svd.values / x_.scaled_norm()).cwiseAbs2();
    const Index count = truncation.rank > 0 ? truncation.rank : count_to_keep(energies, truncation.energy);
    return use(count, [&](Index k) -> Matrix<W> { return svd.left.leftCols(k); });
  }

  // The leading vectors of a short mode, from all its vectors for a similar matrix, which are updated.
  std::optional<Matrix<W>> follow(const Matrix<W>& basis, Matrix<W>& all) const {
    const Index rank = basis.cols();
    Matrix<W> gram = gram_of_rows<T, W>(matrix_, x_.scale);
    gram *= 1 / square(x_.scaled_norm());
    if (all.cols() != rows()) all = completed(basis, rows());
    if (!trusted_count(refine_eigenvectors(gram, all, rank), epsilon<double>, {.rank = rank})) return std::nullopt;
    return all.leftCols(rank);
  }

  using ShortVectors = std::function<Matrix<W>(Index)>;

  // `count` left vectors. For a tall X they are X V, then any vectors orthogonal to those.
  Matrix<W> left_vectors(Index count, const ShortVectors& short_vectors) const {
    if (!tall_) return short_vectors(count);
    const Matrix<W> right = short_vectors(std::min(count, cols()));
    Matrix<W> left = Matrix<W>::Zero(rows(), count);
    const MatrixSpan<W> own = span(left).block(matrix_.own_rows(), {0, right.cols()});
    const MatrixView<W> own_right = view(right).row_block(matrix_.own_cols()).conjugate();
    parallel_ranges(own.rows, simd::work<W>(own.cols) * own.rows * own_right.rows, kRowGrain, [&](Range part) {
      if (!matrix_.holds_entries()) return;
      Buffer<W> storage;  // in double precision, because weak columns are differences of strong entries
      for_blocks(part, 2 * kRowGrain, [&](Range block) {
        const MatrixSpan<W> rows_of_x = storage.matrix(block.size(), own_right.rows);
        gather_transposed(rows_of_x, matrix_.local.transpose(), block, x_.scale);
        multiply(own.row_block(block), rows_of_x.view(), own_right);
      });
    });
    x_.sum(left.data(), left.size());
    return orthonormalized(std::move(left));
  }

 private:
  // How many vectors to keep, unless the rounding of a Gram matrix in this `precision` could spoil them.
  static std::optional<Index> trusted_count(const RowVector<double>& energies, double precision,
                                            const Truncation& truncation) {
    const Index size = energies.size(), rank = truncation.rank;
    const double noise = precision * energies[0], sum_noise = rounding_of_sum(noise, size);
    if (rank == 0) {
      const Index safe = count_to_keep(energies, truncation.energy - sum_noise);
      const bool clear = safe == count_to_keep(energies, truncation.energy + sum_noise);
      return clear || truncation.energy > 1e4 * sum_noise ? std::optional(safe) : std::nullopt;
    }
    if (rank >= size) return rank;
    // Rounding turns a kept vector by noise / energy, which loses noise² / energy.
    const double missed = square(noise) / std::max(noise, energies[rank - 1]);
    const double left_out = energies.tail(size - rank).sum() - sum_noise;
    const double share = std::max(truncation.slack, std::sqrt(epsilon<T>) / 16);
    return missed <= std::max(share * left_out, kHarmlessEnergy<T>) ? std::optional(rank) : std::nullopt;
  }

  const ScaledTensor<T>& x_;
  SharedMatrix<T> matrix_;
  bool tall_;
  Buffer<T> storage_;
};

}  // namespace

template <class T>
Matrix<Wide<T>> leading_subspace(const ScaledTensor<T>& x, int mode, Truncation truncation) {
  if (x.norm == 0) return Matrix<Wide<T>>::Identity(x.shape[mode], std::max<Index>(1, truncation.rank));
  if (truncation.rank > 0) {
    if (auto basis = ModeMatrix<T>(x, mode).iterate(truncation)) return std::move(*basis);
  }
  const ModeMatrix<T> matrix(x, mode);
  return matrix.solve_directly(truncation, false,
                               [&](Index count, const typename ModeMatrix<T>::ShortVectors& vectors) {
                                 return matrix.left_vectors(count, vectors);
                               });
}

template <class T>
Matrix<Wide<T>> tracked_subspace(const ScaledTensor<T>& x, int mode, const Matrix<Wide<T>>& basis,
                                 Matrix<Wide<T>>& spares) {
  using W = Wide<T>;
  ModeMatrix<T> matrix(x, mode);
  const Index rank = basis.cols(), size = matrix.padded(rank);
  constexpr Index kShortMode = 16;
  if (x.norm > 0 && basis.rows() <= kShortMode) {
    if (auto leading = matrix.follow(basis, spares)) return std::move(*leading);
  } else if (x.norm > 0 && matrix.affordable_steps(size) >= 3) {
    if (spares.cols() != size - rank) spares = Random(0, 2).matrix<W>(basis.rows(), size - rank);
    Matrix<W> all(basis.rows(), size);
    all << basis, spares;
    all = orthonormalized(matrix.gram_times(orthonormalized(std::move(all))));
    if (matrix.ritz_step(all).resolves(rank)) {
      spares = all.rightCols(size - rank);
      return all.leftCols(rank);
    }
  }
  return leading_subspace(x, mode, {.rank = rank});
}

template <class T>
Matrix<Wide<T>> rough_subspace(const ScaledTensor<T>& x, int mode, Matrix<Wide<T>> start, int steps) {
  ModeMatrix<T> matrix(x, mode);
  for (int step = 0; step < steps; ++step) start = orthonormalized(x.norm > 0 ? matrix.gram_times(start) : start);
  return start;
}

template <class T>
double rounding_energy(const ScaledTensor<T>& x) {
  return square(4 * x.precision() + 48 * epsilon<double>);
}

template <class T>
Index mode_rank(const ScaledTensor<T>& x, int mode, double energy) {
  if (x.norm == 0) return 0;
  return ModeMatrix<T>(x, mode).solve_directly({.energy = std::max(energy, rounding_energy(x))}, true,
                                               [](Index count, auto&&) { return count; });
}

#define INSTANTIATE(T)                                                                                              \
  template Matrix<Wide<T>> leading_subspace(const ScaledTensor<T>&, int, Truncation);                               \
  template Matrix<Wide<T>> tracked_subspace(const ScaledTensor<T>&, int, const Matrix<Wide<T>>&, Matrix<Wide<T>>&); \
  template Matrix<Wide<T>> rough_subspace(const ScaledTensor<T>&, int, Matrix<Wide<T>>, int);                       \
  template double rounding_energy(const ScaledTensor<T>&);                                                          \
  template Index mode_rank(const ScaledTensor<T>&, int, double);
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
