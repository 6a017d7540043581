#include "kernels/mttkrp.h"

#include "base/parallel.h"
#include "kernels/column_pairs.h"
#include "kernels/multiply.h"
#include "kernels/packet.h"

namespace polyad {
namespace {

// out[i] += Σ_l outer[l] * Σ_t terms[l * slab_stride + i * stride + t * term_stride] * inner[t], entrywise on
// rows of out.cols entries. An `outer` without data is a row of ones.
template <class T>
[[gnu::flatten]] void add_weighted_rows(MatrixSpan<T> out, const T* terms, Index slab_stride, Index stride,
                                        Index term_stride, MatrixView<T> outer, MatrixView<T> inner) {
  using namespace simd;
  const auto add_rows = [&]<int Rows>(Index first) {  // several rows at once share weights and hide latency
    for_packets<T>(out.cols, [&](Index r, auto lanes) {
      using P = decltype(lanes.load(terms));
      const auto weight_at = [&](const T* row) {
        return is_complex<T> && inner.conjugated ? pconj(lanes.load(row + r)) : lanes.load(row + r);
      };
      P totals[Rows], sums[Rows];
      unrolled<Rows>([&](int i) { totals[i] = pset1<P>(T(0)); });
      for (Index l = 0; l < outer.rows; ++l) {
        unrolled<Rows>([&](int i) { sums[i] = pset1<P>(T(0)); });
        const T* term = terms + l * slab_stride + first * stride + r;
        for (Index t = 0; t < inner.rows; ++t, term += term_stride) {
          const P weight = weight_at(inner.at(t));
          unrolled<Rows>([&](int i) {
            if constexpr (sizeof(P) == sizeof(Packet<T>)) __builtin_prefetch(term + (i + Rows) * stride, 0, 2);
            sums[i] = pmadd(lanes.load(term + i * stride), weight, sums[i]);
          });
        }
        const P weight = outer.data ? weight_at(outer.at(l)) : pset1<P>(T(1));
        unrolled<Rows>([&](int i) { totals[i] = pmadd(sums[i], weight, totals[i]); });
      }
      unrolled<Rows>([&](int i) { totals[i] = padd(totals[i], lanes.load(out.at(first + i, r))); });
      unrolled<Rows>([&](int i) { lanes.store(out.at(first + i, r), totals[i]); });
    });
  };
  Index i = 0;
  for (; i + 6 <= out.rows && out.cols <= width<T>; i += 6) add_rows.template operator()<6>(i);
  for (; i + 4 <= out.rows; i += 4) add_rows.template operator()<4>(i);
  switch (out.rows - i) {
    case 3:
      return add_rows.template operator()<3>(i);
    case 2:
      return add_rows.template operator()<2>(i);
    case 1:
      return add_rows.template operator()<1>(i);
  }
}

}  // namespace

template <class T>
DimensionTree<T>::DimensionTree(const Distribution& whole, TensorView<T> x, Index rank)
    : whole_(whole), x_(std::move(x)), rank_(rank), conjugates_(x_.order()), plans_(x_.order() * x_.order()) {}

template <class T>
DimensionTree<T>::DimensionTree(const DimensionTree& base, TensorView<T> x, Index block_rows, GapList<T>* gap_list)
    : DimensionTree(base.whole_, std::move(x), pair_count(base.rank_)) {
  base_ = &base;
  gap_list_ = gap_list;
  for (int mode = 0; mode < x_.order(); ++mode) {
    if (whole_.shape[mode] > block_rows) long_modes_.push_back(mode);
  }
}

template <class T>
void DimensionTree<T>::update_pairs(int mode) {
  const int position = x_.position(mode);
  if (is_long(mode)) return invalidate_partial(position);
  write_column_pairs(conjugate_factor(mode).data, view(base_->conjugates_[position]).conjugate());
}

template <class T>
MatrixView<T> DimensionTree<T>::compute_rows(int mode, Range rows) {
  const MatrixSpan<T> out = result_.matrix(rows.size(), rank_);
  if (x_.size() == 0) {
    out.eigen().setZero();
  } else {
    contract_rows(out, {x_.position(mode), 1}, rows.begin - whole_.own(mode).begin);
  }
  if (!whole_.cuts(mode)) whole_.sum(out.data, out.rows * rank_);
  return out.view();
}

template <class T>
KeptRun DimensionTree<T>::plan(int mode, int upcoming) {
  KeptRun& run = plans_[mode * x_.order() + upcoming - 1];
  if (run.count > 0) return run;
  const Index bytes = sizeof(T);
  const double share = 0.15 * (x_.has_gaps() ? 1 : std::max(1.0, rank_ / 32.0));
  const RowCost cost{simd::work<T>(rank_),     bytes, rank_ * bytes,
                     simd::width<T> * bytes,   share, 1.0 * whole_.spare_bytes,
                     x_.has_gaps() ? 1.0 : 3.0};
  return run = cheapest_run(whole_.thickest(), cost, mode, upcoming, long_modes_);
}

template <class T>
void DimensionTree<T>::mttkrp_once(MatrixSpan<T> out, const TensorView<T>& x, FactorViews<T> others, int mode) {
  const Distribution whole{x};
  DimensionTree tree(whole, x, out.cols);
  tree.lent_.resize(x.order());
  for (int i = 0; i < std::ssize(others); ++i) {
    const int position = x.position(i + (i >= mode));
    const bool by_rows = others[i].col_stride == 1;
    tree.lent_[position] =
        (by_rows ? others[i] : view(tree.conjugates_[position] = to_matrix<T>(others[i]))).conjugate();
  }
  const KeptRun run = tree.plan(mode, 1);
  tree.contract_tensor(run, run.count == 1 ? out.data : nullptr);
  if (run.count > 1) tree.contract_partial(x.position(mode), out.data);
}

template <class T>
MatrixView<T> DimensionTree<T>::mttkrp(int mode, int upcoming) {
  const int position = x_.position(mode);
  if (!kept_.contains(position, x_.order())) contract_tensor(plan(mode, upcoming));
  if (kept_.count > 1 && x_.size() > 0) contract_partial(position, result_.reserve(x_.shape[mode] * rank_));
  const MatrixView<T> own{(kept_.count > 1 ? result_ : partial_).data(), x_.shape[mode], rank_, rank_};
  return whole_.partition ? summed(own, mode) : own;
}

// All that a sweep sends to other processes.
template <class T>
MatrixView<T> DimensionTree<T>::summed(MatrixView<T> own, int mode) {
  const MatrixSpan<T> sum = sum_.matrix(whole_.shape[mode], rank_);
  std::fill_n(sum.data, sum.rows * rank_, T(0));
  if (x_.size() > 0) copy(sum.row_block(whole_.own(mode)), own);
  whole_.sum(sum.data, sum.rows * rank_);
  return sum.view();
}

// The partial result is not saved. Its factors are, and give it again to the bit.
template <class T>
void DimensionTree<T>::archive(Archive& archive) {
  archive(conjugates_, kept_);
  if (!archive.restores()) return;
  // Other modes may have been long under the partition or the memory limit of the run that saved the state.
  for (int mode = 0; base_ && mode < x_.order(); ++mode) {
    Matrix<T>& pairs = conjugates_[x_.position(mode)];
    if (is_long(mode) == (pairs.size() == 0) || base_->conjugates_[x_.position(mode)].size() == 0) continue;
    pairs = {};
    kept_ = {};
    update_pairs(mode);
  }
  if (kept_.count > 0) contract_tensor(kept_);
}

template <class T>
template <class Chosen>
FactorViews<T> DimensionTree<T>::factors_where(std::vector<MatrixView<T>>& views, const Chosen& chosen) const {
  views.clear();
  for (int position = 0; position < x_.order(); ++position) {
    if (!chosen(position)) continue;
    const MatrixView<T> factor = lent_.empty() ? view(conjugates_[position]) : lent_[position];
    views.push_back(factor.row_block(whole_.own(x_.position(position))));
  }
  return views;
}

template <class T>
void DimensionTree<T>::contract_tensor(KeptRun run, T* out) {
  kept_ = run;
  if (x_.size() == 0) return;
  const Index rows = run.unfold(x_, x_.data, x_.reading).rows.size();
  contract_rows({out ? out : partial_.reserve(rows * rank_), rows, rank_, rank_}, run, 0);
}

// out = (x with the modes of `run` as rows, from `first_row` on) (⊙ of the other factors), forming that product a panel
// at a time. The Khatri-Rao product of column pairs equals the column pairs of the Khatri-Rao product.
template <class T>
void DimensionTree<T>::contract_rows(MatrixSpan<T> out, KeptRun run, Index first_row) {
  const Unfolding<T> matrix = run.unfold(x_, x_.data, x_.reading);
  const Index term_count = matrix.cols.size();
  const auto is_contracted = [&](int position) { return !run.contains(position, x_.order()); };
  const bool forms_pairs = std::ranges::any_of(long_modes_, [&](int mode) { return is_contracted(x_.position(mode)); });
  const FactorViews<T> factors = (forms_pairs ? base_ : this)->factors_where(outer_views_, is_contracted);
  const auto form_panel = [&](Range terms, Buffer<T>& storage) {
    if (!forms_pairs) return khatri_rao_rows(factors, terms, storage);
    Buffer<T> base_storage;
    return write_column_pairs(storage.reserve(terms.size() * rank_),
                              khatri_rao_rows(factors, terms, base_storage).conjugate());
  };
  if (gap_list_ && GapList<T>::accepts_terms(term_count, rank_)) {
    Buffer<T> storage;
    return gap_list_->contract(out, run, first_row, form_panel({0, term_count}, storage));
  }
  const Index panel_rows =
      factors.size() == 1 && !forms_pairs ? term_count : std::max<Index>(64, (128 << 10) / sizeof(T) / rank_);
  const double work = (simd::work<T>(rank_) + (x_.reading.is_in_place() ? 0.5 : 1)) * out.rows * term_count;
  const auto contract = [&](Range rows, Range terms, MatrixSpan<T> target) {
    Buffer<T> storage;
    for_blocks(terms, panel_rows, [&](Range block) {
      if (block.begin > terms.begin) Execution::poll();
      multiply(target, matrix, {first_row + rows.begin, first_row + rows.end}, block, form_panel(block, storage),
               block.begin > terms.begin);
    });
  };
  const SumSplit::Least least = least_parts<T>(rank_, matrix.cols.stride == 1);
  if (long_modes_.empty()) return parallel_sum(out, term_count, work, contract, least);
  SumSplit split = SumSplit::by_rows(out.rows, rank_ * sizeof(T), term_count, work, least);
  split.row_parts = std::clamp<Index>(out.rows / (4 * kRowGrain), 1, split.row_parts);  // each forms all its panels
  parallel_sum(out, split, term_count, contract);
}

// result[i] = Σ_l Σ_t outer[l] * partial[l, i, t] * inner[t], where outer and inner are the Khatri-Rao products of the
// kept factors stored outside and inside `position`.
template <class T>
void DimensionTree<T>::contract_partial(int position, T* out) {
  const auto kept = [&](int p) { return kept_.contains(p, x_.order()); };
  const FactorViews<T> outer = factors_where(outer_views_, [&](int p) { return p < position && kept(p); });
  const FactorViews<T> inner = factors_where(inner_views_, [&](int p) { return p > position && kept(p); });
  Slabs s{1, x_.shape[x_.position(position)], 1};
  for (const MatrixView<T>& factor : outer) s.outer *= factor.rows;
  for (const MatrixView<T>& factor : inner) s.inner *= factor.rows;

  // Terms that lie far apart are streams, of which memory serves only a few well.
  const bool close = !inner.empty() || s.outer <= 32 || s.middle * rank_ * sizeof(T) <= 512;
  const Index block = rank_ <= 2 * simd::width<T> && close ? 128 : 16, slab_stride = s.middle * s.inner * rank_;
  const MatrixView<T> ones{nullptr, 1, rank_, 0};
  const auto entry = [&](Index l, Index i, Index t) {
    return partial_.data() + l * slab_stride + (i * s.inner + t) * rank_;
  };
  const double work = 4 * simd::work<T>(rank_) * s.outer * s.middle * s.inner;
  const auto contract = [&](Range rows, Range terms, MatrixSpan<T> target) {
    std::fill_n(target.data, target.rows * rank_, T(0));
    Buffer<T> outer_storage, inner_storage;
    const auto outer_rows = [&](Range l) { return outer.empty() ? ones : khatri_rao_rows(outer, l, outer_storage); };
    const auto add = [&](Index l, Index t, const MatrixView<T>& outer_weights, const MatrixView<T>& inner_weights) {
      add_weighted_rows(target, entry(l, rows.begin, t), slab_stride, s.inner * rank_, rank_, outer_weights,
                        inner_weights);
    };
    if (inner.empty()) {
      for_blocks(terms, block, [&](Range l) {
        add_weighted_rows(target, entry(l.begin, rows.begin, 0), 0, rank_, slab_stride, ones, outer_rows(l));
      });
    } else if (s.inner <= block && s.outer > 1) {  // whole slabs: those that begin among the terms
      const MatrixView<T> weights = khatri_rao_rows(inner, {0, s.inner}, inner_storage);
      const Index together = std::clamp<Index>((16 << 10) / sizeof(T) / slab_stride, 1, 128);
      for_blocks({ceil_div(terms.begin, s.inner), ceil_div(terms.end, s.inner)}, 128, [&](Range panel) {
        const MatrixView<T> all = outer_rows(panel);
        for_blocks(panel, together, [&](Range l) { add(l.begin, 0, all.row_block(l.within(panel)), weights); });
      });
    } else {
      const typename Unfolding<T>::Axis slabs{s.outer, 0, s.inner, 1};
      slabs.for_runs(terms, [&](Range run, Index first) {
        const Index l = run.begin / s.inner;
        const MatrixView<T> weights = outer_rows({l, l + 1});
        for_blocks({first, first + run.size()}, block,
                   [&](Range t) { add(l, t.begin, weights, khatri_rao_rows(inner, t, inner_storage)); });
      });
    }
  };
  parallel_sum(MatrixSpan<T>{out, s.middle, rank_, rank_}, s.outer * s.inner, work, contract);
}

#define INSTANTIATE(T) template class DimensionTree<T>;
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
