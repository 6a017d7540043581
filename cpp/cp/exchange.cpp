#include "cp/exchange.h"

#include "kernels/multiply.h"
#include "linalg/hermitian_eigen.h"
#include "linalg/normal_equations.h"

namespace polyad {
namespace {

template <class W>
struct Removal {
  double cost = std::numeric_limits<double>::infinity();
  Index component = 0;
  int mode = 0;
  RowVector<W> coefficients;  // the factor of `mode` loses the component's column times these
};

// With the normal matrix V of a mode, the change δ in its weighted factor that zeroes column r and minimizes tr(δ V δᴴ)
// is −a_r V⁻¹[r, :] / V⁻¹[r, r], at a cost of weight_r² / V⁻¹[r, r].
template <class W>
Removal<W> find_cheapest_removal(const CpModel<W>& model, const RowVector<double>& observed_fractions,
                                 const std::vector<Index>& excluded) {
  constexpr double kRidge = 1e-10;  // makes V invertible where components repeat
  Removal<W> cheapest;
  PseudoInverse<W> solver;
  Matrix<W> normal_matrix, inverse;
  for (int mode = 0; mode < model.order(); ++mode) {
    hadamard_of_others(normal_matrix, model.grams, mode);
    normal_matrix.diagonal().array() += kRidge;
    solver.compute(normal_matrix, epsilon<double>);
    solver.to_matrix(inverse);
    for (Index r = 0; r < model.rank(); ++r) {
      const double diagonal = std::real(inverse(r, r)), ridge_cost = kRidge * inverse.row(r).squaredNorm() / diagonal;
      const double relative_cost = std::max(0.0, (1 - ridge_cost) / diagonal);
      const double cost = observed_fractions[r] * model.weights[r] * model.weights[r] * relative_cost;
      if (cost < cheapest.cost && std::ranges::count(excluded, r) == 0)
        cheapest = {cost, r, mode, inverse.row(r) / diagonal};
    }
  }
  return cheapest;
}

// The components of `model`, and then those of `source` that are listed.
template <class W>
CpModel<W> concatenate_components(const CpModel<W>& model, const CpModel<W>& source, const std::vector<Index>& listed) {
  const Index rank = model.rank() + std::ssize(listed);
  Matrices<W> factors;
  for (int mode = 0; mode < model.order(); ++mode) {
    factors.emplace_back(model.factors[mode].rows(), rank).leftCols(model.rank()) = model.factors[mode];
    for (Index r = model.rank(); r < rank; ++r)
      factors[mode].col(r) = source.factors[mode].col(listed[r - model.rank()]);
  }
  CpModel<W> result(std::move(factors));
  result.weights.head(model.rank()) = model.weights;
  for (Index r = model.rank(); r < rank; ++r) result.weights[r] = source.weights[listed[r - model.rank()]];
  return result;
}

}  // namespace

// An unfolding of a model of lower rank has lower rank too, so its distance is at least the least singular value. With
// the Gram matrix G = L Lᴴ of a factor, the squared singular values are the eigenvalues of Lᴴ conj(V) L, V weighted.
template <class W>
double bound_removal_cost(const CpModel<W>& model) {
  double bound = 0;
  Matrix<W> normal_matrix;
  for (int mode = 0; mode < model.order(); ++mode) {
    if (model.factors[mode].rows() < model.rank()) continue;
    hadamard_of_others(normal_matrix, model.grams, mode);
    const HermitianEigen<W> gram(model.grams[mode]);
    const Matrix<W> root =
        model.weights.asDiagonal() * gram.vectors(model.rank()) * gram.values().cwiseMax(0).cwiseSqrt().asDiagonal();
    const HermitianEigen<W> spectrum(
        product(view(root).adjoint(), view(product(view(normal_matrix).conjugate(), view(root)))));
    bound = std::max(bound, spectrum.values()[model.rank() - 1] - 16 * epsilon<double> * model.weights.squaredNorm());
  }
  return bound;
}

template <class W>
void remove_cheapest_components(CpModel<W>& model, RowVector<double> observed_fractions, Index rank, Index skip_count) {
  while (model.rank() > rank) {
    std::vector<Index> skipped;
    Removal<W> removal = find_cheapest_removal(model, observed_fractions, skipped);
    while (std::ssize(skipped) < skip_count % model.rank()) {
      skipped.push_back(removal.component);
      removal = find_cheapest_removal(model, observed_fractions, skipped);
    }
    Matrix<W> refitted = model.factors[removal.mode] * model.weights.asDiagonal();
    const Matrix<W> removed = refitted.col(removal.component);
    for (Index i = 0; i < refitted.rows(); ++i) refitted.row(i) -= removed(i, 0) * removal.coefficients;
    model.replace_factor(removal.mode, refitted, model.weights);
    const Index last = model.rank() - 1;
    for (Matrix<W>& factor : model.factors) {
      factor.col(removal.component) = factor.col(last);
      factor = factor.leftCols(last).eval();
    }
    model.weights[removal.component] = model.weights[last];
    observed_fractions[removal.component] = observed_fractions[last];
    const RowVector<double> weights = model.weights.head(last);
    model = CpModel<W>(std::move(model.factors));
    model.weights = weights;
  }
}

template <class W>
CpModel<W> append_candidates(const CpModel<W>& model, const CpModel<W>& candidates, Index max_count) {
  constexpr double kMaxCongruence = 0.7;
  std::vector<Index> chosen;
  for (const Index r : sort_by_weight(candidates)) {
    const auto is_duplicate = [&](Index s) { return std::abs(candidates.congruence(r, s)) > kMaxCongruence; };
    if (std::ssize(chosen) < max_count && std::ranges::none_of(chosen, is_duplicate)) chosen.push_back(r);
  }
  return concatenate_components(model, candidates, chosen);
}

template <class W>
CpModel<W> split_components(const CpModel<W>& model, Index max_count, bool at_random, Random& random) {
  constexpr double kPerturbation = 0.9;  // the largest relative change in an entry
  std::vector<Index> chosen = sort_by_weight(model);
  if (at_random) {
    const Matrix<double> keys = random.matrix<double>(1, model.rank());
    std::ranges::sort(chosen, {}, [&](Index r) { return keys(0, r); });
  }
  chosen.resize(std::min(max_count, model.rank()));
  CpModel<W> result = concatenate_components(model, model, chosen);
  RowVector<double> lengths;
  for (int mode = 0; mode < model.order(); ++mode) {
    Matrix<W> factor = result.factors[mode];
    const Matrix<double> noise = random.matrix<double>(factor.rows(), std::ssize(chosen));
    for (Index k = 0; k < noise.cols(); ++k) {
      for (Index i = 0; i < noise.rows(); ++i) {
        factor(i, chosen[k]) *= 1 - kPerturbation * noise(i, k);
        factor(i, model.rank() + k) *= 1 + kPerturbation * noise(i, k);
      }
    }
    result.replace_factor(mode, factor, lengths);
  }
  return result;
}

#define INSTANTIATE(W)                                                                    \
  template double bound_removal_cost(const CpModel<W>&);                                  \
  template void remove_cheapest_components(CpModel<W>&, RowVector<double>, Index, Index); \
  template CpModel<W> append_candidates(const CpModel<W>&, const CpModel<W>&, Index);     \
  template CpModel<W> split_components(const CpModel<W>&, Index, bool, Random&);
POLYAD_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
