#include "tucker/completion.h"

#include "base/run.h"

namespace polyad {
namespace {

// A rank above the product of the others adds nothing to a model, and would make the equations of every row singular.
template <class W>
void drop_surplus(TuckerModel<W>& model) {
  for (const int mode : model.reduced_modes()) {
    const Index useful = model.core.size() / model.core.shape[mode];
    if (useful >= model.core.shape[mode]) continue;
    const Matrix<W> turn = leading_subspace(ScaledTensor<W>(model.core.view()), mode, {.rank = useful});
    model.bases[mode] = product(view(model.bases[mode]), view(turn));
    model.core = mode_product(model.core.view(), view(turn).adjoint(), mode);
  }
}

// Turns the factors within their subspaces so that the core is all-orthogonal, as after a HOSVD.
template <class W>
void standardize_model(TuckerModel<W>& model) {
  for (const int mode : model.reduced_modes()) {
    const ScaledTensor<W> core(model.core.view());
    Matrix<W> turn = leading_subspace(core, mode, {.rank = core.shape[mode]});
    model.bases[mode] = product(view(model.bases[mode]), view(turn));
    turn = turn * orient_columns(model.bases[mode]).conjugate().asDiagonal();
    model.core = mode_product(core.local, view(turn).adjoint(), mode);
  }
}

// Back to these ranks, with zeros in the core.
template <class W>
void pad(TuckerModel<W>& model, const Shape& ranks) {
  for (const int mode : model.reduced_modes()) {
    if (ranks[mode] == model.core.shape[mode]) continue;
    const Matrix<W> embedding = Matrix<W>::Identity(ranks[mode], model.core.shape[mode]);
    model.core = mode_product(model.core.view(), view(embedding), mode);
    model.bases[mode] = completed(model.bases[mode], ranks[mode]);
    orient_columns(model.bases[mode]);
  }
}

}  // namespace

// The estimate of a projection is not that of the observed entries. Only one from the residual is kept.
template <class T, class P>
void Completion<T, P>::begin(TuckerState<P> start) {
  TuckerModel<W> model{scaled_copy<W>(start.model.core, x_.scale), std::move(start.model.bases)};
  ranks_ = model.core.shape;
  drop_surplus(model);
  als_.emplace(x_, std::move(model), start.estimate.noise == 0 ? start.estimate : Estimate{});
  extrapolation_.restart();
}

template <class T, class P>
void Completion<T, P>::archive(Archive& archive) {
  if (archive.restores()) als_.emplace(x_);
  archive(ranks_, *als_, extrapolation_);
}

// The noise of the estimate is 1, since the sweeps do not give it to full accuracy.
template <class T, class P>
TuckerState<P> Completion<T, P>::copy_state() const {
  TuckerModel<W> model{scaled_copy<W>(als_->get_model().core, 1), als_->get_model().bases};
  standardize_model(model);
  pad(model, ranks_);
  return {{scaled_copy<P>(model.core, 1 / x_.scale), std::move(model.bases)}, {std::pow(als_->error(), 2), 1}};
}

template <class T, class P>
Tensor<P> impute_missing(const ScaledTensor<T>& x, const TuckerModel<P>& model, double residual_weight) {
  if (x.local.size() == 0) return Tensor<P>(Layout(x.local));
  Tensor<P> core = scaled_copy<P>(model.core, x.scale);
  if (x.partition && !x.cuts_any(model.reduced_modes())) core = own_slab(core, x);
  Matrices<P> bases(x.order());
  std::vector<ModeOperand<P>> operands;
  for (const int mode : model.reduced_modes()) {
    bases[mode] = to_matrix<P>(view(model.bases[mode]).row_block(x.own(mode)));
    operands.push_back({mode, view(bases[mode])});
  }
  Tensor<P> result = multi_mode_product(core.view(), std::move(operands));
  Buffer<T> storage;
  for_blocks({0, result.size()}, 4096, [&](Range block) {
    const T* entry = decoded(x.local.flat().col_block(block), storage).data;
    for (P& fitted : std::span(result.data() + block.begin, block.size())) {
      const Wide<T> residual = static_cast<Wide<T>>(*entry++) * x.scale - static_cast<Wide<T>>(fitted);
      if (!is_gap(residual)) fitted += static_cast<P>(residual_weight * residual);
    }
  });
  return result;
}

template <class T, class P>
Matrices<Wide<T>> grow_ranks(const ScaledTensor<T>& x, const Shape& ranks, Deadline& deadline) {
  constexpr StopRule kStageRule{.tol = 1e-3, .factor_tol = -1, .max_iter = 10, .time_limit = 0};
  const auto get_options = [&](Index max_rank) {
    HosvdOptions options{.ranks = ranks, .max_error = 0, .sequential = true, .slack = 1e-2};
    for (Index& rank : options.ranks) rank = std::min(rank, max_rank);
    return options;
  };
  Matrices<Wide<T>> bases = hosvd<T, P>(x, get_options(1)).model.bases;
  for (Index rank = 1; rank < std::ranges::max(ranks);) {
    Completion<T, P> completion(x);
    completion.begin(projection_on<T, P>(x, bases));
    completion.restart_als().fit_core();
    for (Run run; run.reason == StopReason::none && !deadline.should_interrupt();) run.step(completion, kStageRule);
    const Tensor<P> imputed = impute_missing(x, completion.copy_state().model, 1);
    const ScaledTensor<P> complete(x, imputed.view());
    const bool is_usable = complete.norm < kMaxImputedNorm && !deadline.has_interrupted();
    rank = is_usable ? rank + std::max<Index>(1, rank / 2) : std::ranges::max(ranks);
    bases = is_usable ? hosvd<P, P>(complete, get_options(rank)).model.bases
                      : hosvd<T, P>(x, get_options(rank)).model.bases;
  }
  return bases;
}

#define INSTANTIATE(T, P)                                                                   \
  template class Completion<T, P>;                                                          \
  template Tensor<P> impute_missing(const ScaledTensor<T>&, const TuckerModel<P>&, double); \
  template Matrices<Wide<T>> grow_ranks<T, P>(const ScaledTensor<T>&, const Shape&, Deadline&);
POLYAD_FOR_PRECISIONS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
