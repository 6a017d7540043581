#include "tucker/trim.h"

#include "kernels/norm.h"

namespace polyad {
namespace {

// Calls body(index by position, offset) for each contiguous run of a box of a tensor. The box is given by position.
template <class Body>
void for_runs_in(const Layout& layout, const std::vector<Range>& box, const Body& body) {
  Shape index;
  for (const Range& side : box) index.push_back(side.begin);
  for (int carried = 0; carried >= 0;) {
    Index offset = 0;
    for (int p = 0; p < layout.order(); ++p) offset = offset * layout.shape[layout.position(p)] + index[p];
    body(index, offset);
    for (carried = layout.order() - 2; carried >= 0 && ++index[carried] == box[carried].end; --carried) {
      index[carried] = box[carried].begin;
    }
  }
}

}  // namespace

template <class P>
double trim(TuckerModel<P>& model, double norm, double budget) {
  const Tensor<P>& core = model.core;
  const double scale = unit_scale(norm), unit = 1 / std::pow(norm * scale, 2);
  std::vector<Range> kept;
  std::vector<std::vector<double>> energies;  // of each slice of the kept box
  for (int p = 0; p < core.order(); ++p) {
    kept.push_back({0, core.shape[core.position(p)]});
    energies.emplace_back(kept[p].end);
  }
  const auto add_energies = [&](const std::vector<Range>& box, double sign) {
    for_runs_in(core, box, [&](const Shape& index, Index offset) {
      double total = 0;
      for (Index i = 0; i < box.back().size(); ++i) {
        const double energy = sign * unit * Eigen::numext::abs2(static_cast<Wide<P>>(core.data()[offset + i]) * scale);
        energies.back()[index.back() + i] += energy;
        total += energy;
      }
      for (int p = 0; p + 1 < core.order(); ++p) energies[p][index[p]] += total;
    });
  };
  add_energies(kept, 1);

  Layout trimmed = core;
  double dropped = 0;
  while (true) {
    int cheapest = -1;
    double least_price = std::numeric_limits<double>::infinity();
    for (const int mode : model.reduced_modes()) {
      const double energy = energies[core.position(mode)][trimmed.shape[mode] - 1];
      const double price = energy / (trimmed.size() / trimmed.shape[mode] + model.bases[mode].rows());
      if (trimmed.shape[mode] > 1 && dropped + energy <= budget && price < least_price)
        std::tie(cheapest, least_price) = std::pair(mode, price);
    }
    if (cheapest < 0) break;
    const int p = core.position(cheapest);
    const Index last = --trimmed.shape[cheapest];
    dropped += std::max(0.0, energies[p][last]);
    kept[p] = {last, last + 1};
    add_energies(kept, -1);
    kept[p] = {0, last};
  }
  if (trimmed.shape == core.shape) return 0;

  Tensor<P> smaller(trimmed);
  P* next = smaller.data();
  for_runs_in(core, kept,
              [&](const Shape&, Index offset) { next = std::copy_n(core.data() + offset, kept.back().size(), next); });
  model.core = std::move(smaller);
  for (const int mode : model.reduced_modes())
    model.bases[mode] = model.bases[mode].leftCols(trimmed.shape[mode]).eval();
  return dropped;
}

#define INSTANTIATE(P) template double trim(TuckerModel<P>&, double, double);
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
