#include "kernels/undetermined.h"

#include "base/execution.h"
#include "kernels/connectivity.h"
#include "kernels/observations.h"

namespace polyad {
namespace {

struct SliceSummary {
  Index nonempty_count = 0;
  double min_fraction = 1, max_fraction = 0;  // of a nonempty slice that is observed
};

// Whether each nonempty slice of one mode must share an index of `other` with the fullest slice, by the pigeonhole
// principle. The margin covers the rounding of counts in single precision.
bool proves_connected(const SliceSummary& mode, const SliceSummary& other, Index other_size) {
  return 0.999 * (mode.min_fraction + mode.max_fraction) * other_size > other.nonempty_count;
}

// Adds an edge to each graph for each observed entry of the slab, in storage order, until all graphs are connected.
// With scattered missing entries that takes a few slices.
template <class T>
void add_observed_edges(std::vector<IndexGraph>& graphs, const Distribution& x, const TensorView<T>& slab) {
  constexpr Index kBlockEntries = 4096;
  const int inner_mode = x.position(x.order() - 1);
  Shape index(x.order());  // in the whole tensor, of the next entry
  for (int mode = 0; mode < x.order(); ++mode) index[mode] = x.own(mode).begin;
  Buffer<T> storage;
  for (Index offset = 0; offset < slab.size(); offset += kBlockEntries) {
    if (std::ranges::all_of(graphs, &IndexGraph::is_connected)) return;
    const MatrixView<T> block = decoded(slab.matrix(offset, 1, std::min(kBlockEntries, slab.size() - offset)), storage);
    for (const T *entries = block.data, *end = entries + block.cols; entries < end;) {
      const Index count = std::min(end - entries, x.own(inner_mode).end - index[inner_mode]);  // within one fiber
      const bool has_observed = !std::all_of(entries, entries + count, [](T entry) { return is_gap(entry); });
      for (IndexGraph& graph : graphs) {
        if (!has_observed || graph.is_connected()) continue;
        auto [a, b] = graph.modes;
        if (a == inner_mode) std::swap(a, b);
        const Index node = graph.get_node(a, index[a]), neighbor = graph.get_node(b, index[b]);
        b == inner_mode ? graph.add_edges(node, neighbor, entries, count) : void(graph.add_edge(node, neighbor));
      }
      entries += count;
      index[inner_mode] += count;
      for (int p = x.order() - 1; p > 0 && index[x.position(p)] == x.own(x.position(p)).end; --p) {
        index[x.position(p)] = x.own(x.position(p)).begin;
        ++index[x.position(p - 1)];
      }
    }
    Execution::poll();
  }
}

}  // namespace

template <class T>
Undetermined find_undetermined(const Distribution& x, const TensorView<T>& slab, const Shape& unknown_counts) {
  Undetermined result;
  const ScaledTensor<T> unscaled(x, slab, 1);
  Observations<T> observations(unscaled);
  std::vector<SliceSummary> summaries(x.order());
  std::vector<IndexGraph> graphs;
  for (int mode = 0; mode < x.order(); ++mode) {
    if (unknown_counts[mode] == 0) continue;
    const Counts counts = observations.in_slices(mode);
    const Index slice_size = x.size() / x.shape[mode];
    SliceSummary& summary = summaries[mode];
    for (Index i = 0; i < counts.size(); ++i) {
      if (counts[i] == 0) continue;
      if (counts[i] < std::min(unknown_counts[mode], slice_size)) result.slices.emplace_back(mode, i);
      const double fraction = counts[i] / slice_size;
      summary = {summary.nonempty_count + 1, std::min(summary.min_fraction, fraction),
                 std::max(summary.max_fraction, fraction)};
    }
    for (int other = 0; other < mode; ++other) {
      const SliceSummary& earlier = summaries[other];
      if (std::min(earlier.nonempty_count, summary.nonempty_count) > 1 &&
          !proves_connected(summary, earlier, x.shape[other]) && !proves_connected(earlier, summary, x.shape[mode]))
        graphs.push_back({x, {other, mode}, {earlier.nonempty_count, summary.nonempty_count}});
    }
  }
  if (!graphs.empty()) add_observed_edges(graphs, x, slab);
  for (IndexGraph& graph : graphs) {
    graph.merge_processes(x);
    if (graph.is_connected()) continue;
    result.group_modes = graph.modes;
    result.group_labels = graph.label_components();
    break;
  }
  return result;
}

#define INSTANTIATE(T) template Undetermined find_undetermined(const Distribution&, const TensorView<T>&, const Shape&);
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
