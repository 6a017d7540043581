#include "cp/target.h"

#include "cp/residual.h"
#include "kernels/column_pairs.h"
#include "kernels/mttkrp.h"
#include "kernels/multiply.h"
#include "kernels/norm.h"

namespace polyad {
namespace {

// This process's share of ‖x / ‖x‖ − model‖², with the model formed in P, as (⊙ of the outer factors) (⊙ of the inner
// ones)ᵀ.
template <class P, class T>
double squared_error_in(const ScaledTensor<T>& x, const CpModel<Wide<T>>& model) {
  if (x.local.size() == 0) return 0;
  Matrices<P> factors;
  for (int position = 0; position < x.order(); ++position) {
    const int mode = x.position(position);
    const Matrix<T> rounded = to_matrix<T>(view(model.factors[mode]).row_block(x.own(mode)));
    factors.push_back(to_matrix<P>(view(rounded)));
  }
  const RowVector<P> weights = (model.weights * x.scaled_norm()).template cast<Real<T>>().template cast<P>();
  scale_columns(span(factors[0]), view(factors[0]), weights.data());
  std::vector<MatrixView<P>> views;
  for (const Matrix<P>& factor : factors) views.push_back(view(factor));

  constexpr Index kLongRow = 128;
  int split = x.order() - 1;
  while (split > 1 && x.local.around_positions(0, split).inner < kLongRow) --split;
  const Slabs s = x.local.around_positions(0, split);
  const auto rows_of = [](FactorViews<P> part) {
    return RowSource<P>([part](Range rows, Buffer<P>& storage) { return khatri_rao_rows(part, rows, storage); });
  };
  const double squares =
      squared_residual(x.local.matrix(0, s.middle, s.inner), x.scale, model.rank(),
                       rows_of(FactorViews<P>(views).first(split)), rows_of(FactorViews<P>(views).subspan(split)));
  return squares / (x.scaled_norm() * x.scaled_norm());
}

constexpr Index kMaxConvertedBytes = kSharedCacheBytes / 2;

// x read in one way. Up to `max_bytes` it is converted once, which lets every pass over it run at full speed.
template <class T>
class Converted {
 public:
  Converted(const ScaledTensor<T>& x, Entries entries, Index max_bytes) : view_(x.local.read_as(entries)) {
    const Index bytes = x.thickest().size() * sizeof(T);
    if (view_.reading.is_in_place() || bytes > std::min(max_bytes, x.spare_bytes / 2)) return;
    entries_ = Tensor<T>(view_);
    copy(entries_.flat(), view_.flat());
    view_ = entries_.view();
  }

  const TensorView<T>& view() const { return view_; }

 private:
  TensorView<T> view_;
  Tensor<T> entries_;
};

template <class T>
class DenseTarget : public CpTarget<Wide<T>> {
 public:
  using W = Wide<T>;

  DenseTarget(const ScaledTensor<T>& x, Index rank, double lost, Index max_converted_bytes = kMaxConvertedBytes)
      : x_(x),
        values_(x, x.local.reading.entries, max_converted_bytes),
        tree_(x, values_.view(), rank),
        precision_(x.precision()),
        lost_(lost) {}

  void set_factor(int mode, const Matrix<W>& factor) override { tree_.set_factor(mode, view(factor)); }

  void mttkrp(Matrix<W>& out, int mode, int upcoming) override {
    const MatrixView<T> result = tree_.mttkrp(mode, upcoming);
    out.resize(result.rows, result.cols);
    copy_normalized(span(out), result);
  }

  void normal_equations(NormalEquations<W>& out, const CpModel<W>& model, int mode) override {
    mttkrp(out.rhs, mode, model.order() - 1);
    hadamard_of_others(out.gram, model.grams, mode);
  }

  double squared_error(const CpModel<W>& model, bool as_returned) override {
    return lost_ + x_.total(as_returned ? squared_error_in<W>(x_, model) : squared_error_in<T>(x_, model));
  }

  std::pair<Shape, double> largest_residual(const CpModel<W>& model, bool either_sign) const override {
    const auto [residual, offset] = find_largest_residuals(x_, model, 1, either_sign)[0];
    return {x_.index_at(offset), residual};
  }

  double precision() const override { return precision_; }
  bool has_gaps() const override { return x_.has_gaps(); }
  bool averages_roundings() const override {
    return !std::is_same_v<T, W> && !x_.has_gaps() && x_.size() >= kEntriesToAverage;
  }
  void archive(Archive& archive) override { archive(tree_); }

 protected:
  // out = sums / ‖x‖
  void copy_normalized(MatrixSpan<W> out, const MatrixView<T>& sums) const {
    const bool invertible = x_.norm > 1e-300;
    copy(out, sums, invertible ? 1 / x_.norm : x_.scale);
    if (!invertible) out.eigen() *= 1 / x_.scaled_norm();
  }

  const ScaledTensor<T>& x_;
  Converted<T> values_;
  DimensionTree<T> tree_;
  double precision_, lost_;
};

// Each row of a factor has its own Gram, summed over the entries observed in its slice. Those sums are an MTTKRP too:
// of the tensor that is 1 where x is observed, with the products of each pair of columns as factors.
template <class T>
class TargetWithGaps final : public DenseTarget<T> {
 public:
  using W = Wide<T>;

  TargetWithGaps(const ScaledTensor<T>& x, Index rank, double gap_share)
      : DenseTarget<T>(x, rank, 0, get_max_converted_bytes(rank, gap_share)),
        gap_list_(GapList<T>::of(x.local, gap_share, x.spare_bytes)),
        observed_(x, Entries::observed, gap_list_ ? 0 : get_max_converted_bytes(rank, 1)),
        rank_(rank),
        block_rows_(get_pair_block_rows<T>(x, rank)),
        pair_tree_(this->tree_, observed_.view(), block_rows_, gap_list_.get()) {}

  void set_factor(int mode, const Matrix<W>& factor) override {
    DenseTarget<T>::set_factor(mode, factor);
    pair_tree_.update_pairs(mode);
  }

  // A result that is larger than a block of Gram matrices is computed in blocks too, so that the tree holds no copy.
  void mttkrp(Matrix<W>& out, int mode, int upcoming) override {
    const ScaledTensor<T>& x = this->x_;
    const Index block_rows = block_rows_ * (rank_ + 1) / 2;
    if (x.shape[mode] <= block_rows) return DenseTarget<T>::mttkrp(out, mode, upcoming);
    out.resize(x.shape[mode], rank_);
    for_blocks(x.own(mode), block_rows, [&](Range rows) {
      this->copy_normalized(span(out).row_block(rows), this->tree_.compute_rows(mode, rows));
    });
    x.all_gather_rows(out, mode);
  }

  void normal_equations(NormalEquations<W>& out, const CpModel<W>& model, int mode) override {
    mttkrp(out.rhs, mode, model.order() - 1);
    if (pair_tree_.is_long(mode)) {
      const auto compute = [this, mode](Range rows) { return convert_to_wide(pair_tree_.compute_rows(mode, rows)); };
      out.blocks = {&this->x_, mode, block_rows_, compute, 0.0};
    } else {
      out.blocks.reset();
      out.row_grams = convert_to_wide(pair_tree_.mttkrp(mode, model.order() - 1));
    }
  }

  void archive(Archive& archive) override {
    DenseTarget<T>::archive(archive);
    archive(pair_tree_);
  }

 private:
  // At a high rank the partial results need the memory, and converting in every pass is a small part of the work. That
  // part is larger if the missing entries are listed.
  static Index get_max_converted_bytes(Index rank, double missing_fraction) {
    const Index max_pairs = missing_fraction <= GapList<T>::kMaxMissingFraction ? 96 : 24;  // for the full limit
    return std::clamp(kMaxConvertedBytes * max_pairs / pair_count(rank), kMaxConvertedBytes / 4, kMaxConvertedBytes);
  }

  MatrixView<W> convert_to_wide(const MatrixView<T>& sums) {
    if constexpr (std::is_same_v<T, W>) {
      return sums;
    } else {
      const MatrixSpan<W> wide = wide_sums_.matrix(sums.rows, sums.cols);
      copy(wide, sums);
      return wide.view();
    }
  }

  std::unique_ptr<GapList<T>> gap_list_;
  Converted<T> observed_;
  Index rank_, block_rows_;
  DimensionTree<T> pair_tree_;
  Buffer<W> wide_sums_;
};

}  // namespace

template <class T>
std::unique_ptr<CpTarget<Wide<T>>> make_target(const ScaledTensor<T>& x, Index rank, double lost, double gap_share) {
  if (x.has_gaps()) return std::make_unique<TargetWithGaps<T>>(x, rank, gap_share);
  return std::make_unique<DenseTarget<T>>(x, rank, lost);
}

#define INSTANTIATE(T) \
  template std::unique_ptr<CpTarget<Wide<T>>> make_target(const ScaledTensor<T>&, Index, double, double);
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
