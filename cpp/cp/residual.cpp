#include "cp/residual.h"

#include "base/parallel.h"
#include "kernels/mttkrp.h"
#include "kernels/multiply.h"

namespace polyad {
namespace {

// Calls body(task, offset of a block, its residuals) until it has covered `fibers`, which are counted along the
// innermost mode of this process's slab. A missing entry is NaN, and task < kMaxTasks.
template <class T, class Body>
void for_residual_blocks(const ScaledTensor<T>& x, const CpModel<Wide<T>>& model, Range fibers, const Body& body) {
  using W = Wide<T>;
  std::vector<MatrixView<W>> outer;
  for (int p = 0; p < x.order(); ++p)
    outer.push_back(view(model.factors[x.position(p)]).row_block(x.own(x.position(p))));
  Matrix<W> inner = to_matrix<W>(outer.back().transpose());
  inner = model.weights.asDiagonal() * inner;
  outer.pop_back();
  const Index length = inner.cols(), tasks = std::min(fibers.size(), task_count(8.0 * fibers.size() * length));
  const double unit = 1 / x.scaled_norm();
  parallel_for(tasks, [&](Index task) {
    Buffer<W> rows_storage, fitted_storage;
    Buffer<T> entry_storage;
    for_blocks(fibers.part(task, tasks), ceil_div(8192, length), [&](Range rows) {
      const MatrixSpan<W> fitted = fitted_storage.matrix(rows.size(), length);
      multiply(fitted, khatri_rao_rows<W>(outer, rows, rows_storage), view(inner));
      const std::span<W> residuals(fitted.data, rows.size() * length);
      const T* entries = decoded(x.local.matrix(rows.begin * length, 1, residuals.size()), entry_storage).data;
      for (W& residual : residuals) residual = static_cast<W>(*entries++) * x.scale * unit - residual;
      body(task, rows.begin * length, residuals);
      Execution::poll();
    });
  });
}

// The residual at unit norm and in single precision. One that exceeds the workspace is formed a part at a time, for
// each product.
template <class T>
class ResidualTensor {
 public:
  using W = Wide<T>;
  using Single = std::conditional_t<is_complex<T>, std::complex<float>, float>;

  ResidualTensor(const ScaledTensor<T>& x, const CpModel<W>& model, double error)
      : x_(x), model_(model), scale_(1 / error) {
    const Index max_bytes = std::min(x.local.size() * Index{sizeof(T)} / 5 + (16 << 20), x.spare_bytes);
    const Index max_entries = max_bytes / Index{sizeof(Single)};
    while (split_ + 2 < x.order() && get_slabs().inner > max_entries) ++split_;
    part_length_ = std::max<Index>(1, max_entries / std::max<Index>(1, get_slabs().inner));
  }

  Matrix<W> compute_mttkrp(const Matrices<W>& factors, int mode) {
    Matrix<W> result = Matrix<W>::Zero(x_.shape[mode], factors[0].cols());
    const Slabs slabs = get_slabs();
    for (Index outer = 0; outer < slabs.outer && x_.local.size() > 0; ++outer) {
      for_blocks({0, slabs.middle}, part_length_, [&](Range middle) {
        const Index offset = (outer * slabs.middle + middle.begin) * slabs.inner;
        const std::vector<Range> rows = get_part_rows(offset, middle.size());
        Layout layout = x_;
        Matrices<Single> others;
        for (int other = 0; other < x_.order(); ++other) {
          layout.shape[other] = rows[other].size();
          if (other != mode) others.push_back(to_matrix<Single>(view(factors[other]).row_block(rows[other])));
        }
        std::vector<MatrixView<Single>> views;
        for (const Matrix<Single>& factor : others) views.push_back(view(factor));
        Matrix<Single> term(rows[mode].size(), result.cols());
        DimensionTree<Single>::mttkrp_once(span(term), {layout, form_part(offset, layout.size())}, views, mode);
        result.middleRows(rows[mode].begin, term.rows()) += term.template cast<W>();
      });
    }
    x_.sum(result.data(), result.size());
    return result;
  }

 private:
  Slabs get_slabs() const { return x_.local.around_positions(split_, split_ + 1); }

  // A part has one index at each storage position before split_, `length` at split_, and all at later positions.
  std::vector<Range> get_part_rows(Index offset, Index length) const {
    const Shape first = x_.local.index_at(offset);
    std::vector<Range> rows;
    for (int mode = 0; mode < x_.order(); ++mode) {
      const int position = x_.position(mode);
      const Index begin = x_.own(mode).begin + first[mode];
      rows.push_back({begin, begin + (position < split_ ? 1 : position == split_ ? length : x_.local.shape[mode])});
    }
    return rows;
  }

  const Single* form_part(Index offset, Index size) {
    if (std::exchange(formed_offset_, offset) == offset) return part_.data();
    Single* const part = part_.reserve(size);
    const Index length = x_.local.shape[x_.position(x_.order() - 1)];
    for_residual_blocks(x_, model_, {offset / length, (offset + size) / length},
                        [&](Index, Index first, std::span<W> residuals) {
                          std::ranges::transform(residuals, part + (first - offset), [scale = scale_](W residual) {
                            return static_cast<Single>(is_gap(residual) ? W(0) : residual * scale);
                          });
                        });
    return part;
  }

  const ScaledTensor<T>& x_;
  const CpModel<W>& model_;
  double scale_;
  int split_ = 0;
  Index part_length_, formed_offset_ = -1;
  Buffer<Single> part_;
};

// Makes the first components the unit tensors at these entries, with their signs in `signed_mode`.
template <class W>
void set_to_entries(Matrices<W>& factors, const std::vector<ResidualEntry>& entries, const Layout& layout,
                    int signed_mode) {
  for (Index r = 0; r < std::ssize(entries); ++r) {
    const Shape index = layout.index_at(entries[r].offset);
    for (int mode = 0; mode < layout.order(); ++mode) {
      factors[mode].col(r).setZero();
      factors[mode](index[mode], r) = mode == signed_mode && entries[r].value < 0 ? -1 : 1;
    }
  }
}

}  // namespace

template <class T>
std::vector<ResidualEntry> find_largest_residuals(const ScaledTensor<T>& x, const CpModel<Wide<T>>& model, Index count,
                                                  bool either_sign) {
  using Entries = std::vector<ResidualEntry>;
  const auto get_size = [either_sign](double value) { return either_sign ? std::abs(value) : value; };
  const auto get_key = [&](ResidualEntry entry) { return std::pair(-get_size(entry.value), entry.offset); };
  const auto insert = [&](Entries& largest, ResidualEntry entry) {
    largest.insert(std::ranges::upper_bound(largest, get_key(entry), {}, get_key), entry);
    largest.pop_back();
  };
  std::vector<Entries> by_task(kMaxTasks);
  const auto scan = [&](Index task, Index offset, std::span<Wide<T>> residuals) {
    Entries& largest = by_task[task];
    largest.resize(count);
    for (const Wide<T> residual : residuals) {  // a comparison with a missing entry is false
      if (get_size(std::real(residual)) > get_size(largest.back().value) && !is_gap(residual))
        insert(largest, {std::real(residual), offset});
      ++offset;
    }
  };
  if (x.local.size() > 0)
    for_residual_blocks(x, model, {0, x.local.size() / x.local.shape[x.position(x.order() - 1)]}, scan);
  Entries local(count), result(count);
  for (const Entries& largest : by_task) {
    for (const ResidualEntry entry : largest) insert(local, entry);
  }
  for (const ResidualEntry entry : local) {
    const std::vector<double> values = x.each(entry.value);
    const std::vector<double> offsets = x.each(entry.value != 0 ? x.whole_offset(entry.offset) : 0);
    for (std::size_t p = 0; p < values.size(); ++p) insert(result, {values[p], static_cast<Index>(offsets[p])});
  }
  return result;
}

template <class T>
CpModel<Wide<T>> find_residual_components(const ScaledTensor<T>& x, const CpModel<Wide<T>>& model,
                                          const CpObjective& objective, ResidualProbe probe, Random& random,
                                          Deadline& deadline) {
  using W = Wide<T>;
  constexpr int kMinSweeps = 3, kMaxSweeps = 8;
  const int signed_mode = objective.signed_mode();
  Matrices<W> factors;
  for (const Index size : x.shape)
    factors.push_back(random.matrix<W>(size, probe.component_count, signed_mode >= 0 ? -1 : 0));
  set_to_entries(factors, find_largest_residuals(x, model, probe.component_count / 2, signed_mode >= 0), x,
                 signed_mode);
  CpModel<W> components(std::move(factors));
  ResidualTensor<T> residual(x, model, probe.error);
  for (int sweep = 0; sweep < kMaxSweeps && !deadline.should_interrupt(); ++sweep) {
    for (int mode = 0; mode < x.order(); ++mode) {
      Matrix<W> factor = residual.compute_mttkrp(components.factors, mode);
      if constexpr (!is_complex<W>) {
        if (objective.is_nonneg(mode)) factor = factor.cwiseMax(0);
      }
      components.replace_factor(mode, factor, components.weights);
    }
    components.weights *= probe.error;
    if (sweep + 1 >= kMinSweeps && 2 * components.weights.maxCoeff() < probe.weak_weight) break;
  }
  return components;
}

template <class T>
CpModel<Wide<T>> make_greedy_model(const ScaledTensor<T>& x, CpModel<Wide<T>> model, const CpObjective& objective) {
  model.weights.setZero();
  const std::vector<ResidualEntry> largest =
      find_largest_residuals(x, model, model.rank(), objective.signed_mode() >= 0);
  set_to_entries(model.factors, largest, x, objective.signed_mode());
  model = CpModel<Wide<T>>(std::move(model.factors));
  for (Index r = 0; r < model.rank(); ++r) model.weights[r] = std::abs(largest[r].value);
  return model;
}

// An MTTKRP of the tensor that is 1 where x is observed, with the squared factors.
template <class T>
RowVector<double> compute_observed_fractions(const ScaledTensor<T>& x, const CpModel<Wide<T>>& model) {
  if (!x.has_gaps()) return RowVector<double>::Ones(model.rank());
  DimensionTree<T> tree(x, x.local.read_as(Entries::observed), model.rank());
  for (int mode = 0; mode < x.order(); ++mode) {
    tree.conjugate_factor(mode).eigen() = model.factors[mode].cwiseAbs2().template cast<T>();
  }
  const Matrix<Wide<T>> sums = to_matrix<Wide<T>>(tree.mttkrp(0, 1));
  return sums.real().cwiseProduct(model.factors[0].cwiseAbs2()).colwise().sum();
}

#define INSTANTIATE(T)                                                                                               \
  template std::vector<ResidualEntry> find_largest_residuals(const ScaledTensor<T>&, const CpModel<Wide<T>>&, Index, \
                                                             bool);                                                  \
  template CpModel<Wide<T>> find_residual_components(const ScaledTensor<T>&, const CpModel<Wide<T>>&,                \
                                                     const CpObjective&, ResidualProbe, Random&, Deadline&);         \
  template CpModel<Wide<T>> make_greedy_model(const ScaledTensor<T>&, CpModel<Wide<T>>, const CpObjective&);         \
  template RowVector<double> compute_observed_fractions(const ScaledTensor<T>&, const CpModel<Wide<T>>&);
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
