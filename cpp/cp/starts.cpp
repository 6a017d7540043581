#include "cp/starts.h"

#include "kernels/copy.h"
#include "kernels/khatri_rao.h"
#include "kernels/multiply.h"
#include "kernels/projection.h"
#include "linalg/eigenvectors.h"
#include "linalg/growth.h"
#include "linalg/leading_subspace.h"
#include "linalg/normal_equations.h"
#include "linalg/orthonormal.h"

namespace polyad {
namespace {

// a (aᴴa)⁺, whose columns have inner product 1 with those of a, and 0 with the others.
template <class W>
Matrix<W> dual_basis(Matrix<W> a) {
  PseudoInverse<W> inverse;
  inverse.compute(product(view(a).adjoint(), view(a)), epsilon<double>);
  inverse.apply(span(a), view(a));
  return a;
}

// Two mixtures of the slices along modes a and b are A D₁ Bᵀ and A D₂ Bᵀ with D diagonal. Within the leading
// subspaces they are square, and the eigenvectors of one times the inverse of the other are the columns of A.
template <class T>
Matrix<Wide<T>> pencil_factor(const ScaledTensor<T>& x, int a, int b, Index rank, Random& random) {
  using W = Wide<T>;
  Matrices<W> mixtures(x.order());
  Index most_slices = 1;
  for (int mode = 0; mode < x.order(); ++mode) {
    if (mode == a || mode == b) continue;
    mixtures[mode] = rough_subspace(x, mode, random.matrix<W>(x.shape[mode], std::min<Index>(2, x.shape[mode])), 1);
    most_slices = std::max(most_slices, x.shape[mode]);
  }
  // Even a complete basis helps: it sorts directions by strength, which keeps weak components accurate.
  const auto basis = [&](int mode) { return rough_subspace(x, mode, random.matrix<W>(x.shape[mode], rank), 2); };
  const Matrix<W> basis_a = basis(a), basis_b = basis(b);
  Matrices<W> bases(x.order());
  bases[a] = basis_a;
  bases[b] = basis_b;
  // Mixing is the quickest first step, but a mixture of so few slices would take much of x's memory again.
  const bool shrinks_first = most_slices <= 4;
  Projection<T> source(x);
  if (shrinks_first) source.project(bases, {a});
  const auto slice = [&](Index which) {
    std::vector<int> modes;
    for (int mode = 0; mode < x.order(); ++mode) {
      if (mode != a && mode != b) bases[mode] = mixtures[mode].col(std::min(which, mixtures[mode].cols() - 1));
      if (mode != a || !shrinks_first) modes.push_back(mode);
    }
    const Tensor<T> square = whole_projection<T>(source.tensor(), bases, modes);
    const MatrixView<T> stored{square.data(), rank, rank, rank};
    return to_matrix<W>(x.position(a) < x.position(b) ? stored : stored.transpose(), x.scale);
  };
  const Matrix<W> ratio = product(view(slice(1)), view(dual_basis(slice(0))).adjoint());
  return product(view(basis_a), view(eigenvectors(ratio)));
}

// Contracting mode a with the dual of its factor leaves one rank-1 tensor for each component, and one power step in
// each other mode recovers it.
template <class T>
void solve_algebraically(CpModel<Wide<T>>& model, const ScaledTensor<T>& x, CpTarget<Wide<T>>& target, Random& random) {
  using W = Wide<T>;
  const auto longest = [&](int skip) {
    int best = skip == 0 ? 1 : 0;
    for (int mode = 0; mode < x.order(); ++mode) {
      if (mode != skip && x.shape[mode] > x.shape[best]) best = mode;
    }
    return best;
  };
  const int a = longest(-1);
  const Index count = std::min(model.rank(), x.shape[longest(a)]);  // any further components stay random
  Matrix<W> columns = model.factors[a];
  columns.leftCols(count) = pencil_factor(x, a, longest(a), count, random);
  RowVector<double> lengths;
  model.replace_factor(a, columns, lengths);
  columns.setZero();
  columns.leftCols(count) = dual_basis<W>(model.factors[a].leftCols(count));
  for (int mode = 0; mode < x.order(); ++mode) target.set_factor(mode, mode == a ? columns : model.factors[mode]);
  for (int done = 1; done < x.order(); ++done) {
    const int mode = (a + done) % x.order();
    target.mttkrp(columns, mode, x.order() - done);
    model.replace_factor(mode, columns, model.weights);
    target.set_factor(mode, model.factors[mode]);
  }
}

}  // namespace

template <class T>
CpModel<Wide<T>> make_start(StartKind kind, const ScaledTensor<T>& x, CpTarget<Wide<T>>& target, Index rank,
                            Random& random) {
  using W = Wide<T>;
  Matrices<W> factors;
  for (int mode = 0; mode < x.order(); ++mode) {
    const Index size = x.shape[mode];
    factors.push_back(random.matrix<W>(size, rank, kind == StartKind::positive ? 0 : -1));
    if (kind != StartKind::svd || mode == 0) continue;  // the first sweep begins by replacing factor 0
    const Index count = std::min({rank, size, x.size() / size});
    factors.back().leftCols(count) = leading_subspace(x, mode, {.rank = count, .slack = 1e-4, .frugal = true});
  }
  CpModel<W> model(std::move(factors));
  if (kind == StartKind::gevd) solve_algebraically(model, x, target, random);
  return model;
}

template <class T>
std::optional<CpModel<Wide<T>>> grown_start(const ScaledTensor<T>& x, CpTarget<Wide<T>>& target,
                                            const CpObjective& objective, Index rank, double observed_share,
                                            Random& random, Deadline& deadline) {
  using W = Wide<T>;
  Growth<T> growth(x, Shape(x.order(), rank), random, deadline);
  Matrices<W> factors;
  for (int mode = 0; mode < x.order(); ++mode) {
    factors.push_back(random.matrix<W>(x.shape[mode], rank, objective.is_nonneg(mode) ? 0 : -1));
    growth.clear_outside(factors[mode], mode);
    target.set_factor(mode, factors[mode]);
  }
  CpModel<W> model(std::move(factors));
  NormalEquations<W> equations;
  FactorUpdate<W> update;
  Matrix<W> columns;
  const RowVector<double> ridge = RowVector<double>::Constant(rank, kGrowthRidge * observed_share);
  const bool reached = growth.run([&] {
    for (int mode = 0; mode < x.order(); ++mode) {
      target.normal_equations(equations, model, mode);
      update.solve(columns, equations, ridge, objective.is_nonneg(mode), target.precision());
      growth.clear_outside(columns, mode);
      model.replace_factor(mode, columns, model.weights);
      target.set_factor(mode, model.factors[mode]);
    }
  });
  return reached ? std::optional(std::move(model)) : std::nullopt;
}

template <class W>
CpModel<W> decompose_model(const CpModel<W>& model, Index rank, Random& random) {
  Matrices<W> bases, coordinates;
  Layout layout;
  for (const Matrix<W>& factor : model.factors) {
    const Index size = std::min(factor.rows(), factor.cols());
    bases.push_back(size < factor.rows() ? orthonormalized(factor) : Matrix<W>::Identity(size, size));
    coordinates.push_back(product(view(bases.back()).adjoint(), view(factor)));
    layout.shape.push_back(size);
  }
  std::vector<MatrixView<W>> views;
  for (const Matrix<W>& factor : coordinates) views.push_back(view(factor));
  const Tensor<W> core(layout);
  const Matrix<W> weights = model.weights.transpose().template cast<W>();
  Buffer<W> storage;
  multiply(MatrixSpan<W>{core.data(), core.size(), 1, 1}, khatri_rao_rows<W>(views, {0, core.size()}, storage),
           view(weights));
  const ScaledTensor<W> tensor(core.view());
  CpModel<W> result = make_start(tensor.norm > 0 ? StartKind::gevd : StartKind::random, tensor,
                                 *make_target(tensor, rank), rank, random);
  for (int mode = 0; mode < model.order(); ++mode)
    result.factors[mode] = product(view(bases[mode]), view(result.factors[mode]));
  return result;
}

template <class W>
void make_feasible(CpModel<W>& model, const CpObjective& objective) {
  if constexpr (!is_complex<W>) {
    if (objective.nonneg_modes.empty()) return;
    for (const int mode : objective.nonneg_modes) {
      Matrix<W>& factor = model.factors[mode];
      for (Index r = 0; r < model.rank(); ++r) {
        if (factor.col(r).dot(factor.col(r).cwiseAbs()) >= 0) continue;
        factor.col(r) *= -1;
        if (objective.signed_mode() >= 0) model.factors[objective.signed_mode()].col(r) *= -1;
      }
      factor = factor.cwiseMax(0);
    }
    const RowVector<double> weights = model.weights;
    model = CpModel<W>(std::move(model.factors));
    model.weights.array() *= weights.array();
  }
}

#define INSTANTIATE(W)                                                    \
  template CpModel<W> decompose_model(const CpModel<W>&, Index, Random&); \
  template void make_feasible(CpModel<W>&, const CpObjective&);
POLYAD_FOR_WIDE_SCALARS(INSTANTIATE)
#undef INSTANTIATE
#define INSTANTIATE(T)                                                                                                 \
  template CpModel<Wide<T>> make_start(StartKind, const ScaledTensor<T>&, CpTarget<Wide<T>>&, Index, Random&);         \
  template std::optional<CpModel<Wide<T>>> grown_start(const ScaledTensor<T>&, CpTarget<Wide<T>>&, const CpObjective&, \
                                                       Index, double, Random&, Deadline&);
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
