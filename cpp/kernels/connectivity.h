// The connected components of a bipartite graph on the indices of two modes, by union-find.
#pragma once

#include <array>

#include "base/distribution.h"

namespace polyad {

// Node i is index i of modes[0], and node shape[modes[0]] + j is index j of modes[1].
class IndexGraph {
 public:
  // `nonempty_counts` has, for each of the two modes, the number of indices that will get an edge.
  IndexGraph(const Layout& layout, std::array<int, 2> modes, std::array<Index, 2> nonempty_counts)
      : modes(modes),
        first_size_(layout.shape[modes[0]]),
        nonempty_counts_(nonempty_counts),
        parents_(first_size_ + layout.shape[modes[1]]),
        sizes_(parents_.size(), {0, 1}) {
    std::iota(parents_.begin(), parents_.end(), 0);
    std::fill_n(sizes_.begin(), first_size_, std::array<Index, 2>{1, 0});
  }

  Index get_node(int mode, Index index) const { return mode == modes[0] ? index : first_size_ + index; }

  // Whether one component has every nonempty index of either mode. The remaining edges can only attach to it.
  bool is_connected() const { return is_connected_; }

  Index find_root(Index node) {
    while (parents_[node] != node) node = parents_[node] = parents_[parents_[node]];
    return node;
  }

  // Returns the root of the merged component.
  Index add_edge(Index a, Index b) {
    a = find_root(a), b = find_root(b);
    if (a == b) return a;
    if (sizes_[a][0] + sizes_[a][1] < sizes_[b][0] + sizes_[b][1]) std::swap(a, b);
    parents_[b] = a;
    for (const int side : {0, 1}) is_connected_ |= (sizes_[a][side] += sizes_[b][side]) == nonempty_counts_[side];
    return a;
  }

  // Adds an edge from `node` to first_neighbor + k for each entries[k] that is not missing.
  template <class T>
  void add_edges(Index node, Index first_neighbor, const T* entries, Index count) {
    Index root = find_root(node);
    for (Index k = 0; k < count; ++k) {
      if (!is_gap(entries[k]) & (parents_[first_neighbor + k] != root)) root = add_edge(root, first_neighbor + k);
    }
  }

  // Adds the edges that the other processes of x have found. All of them must call this.
  void merge_processes(const Distribution& x) {
    if (!x.partition || (is_connected_ = x.total(is_connected_) > 0)) return;
    std::vector<double> roots(parents_.size());
    for (Index process = 0; process < x.partition->processes(); ++process) {
      for (Index node = 0; node < std::ssize(roots); ++node)
        roots[node] = process == x.partition->self ? find_root(node) : 0;
      x.sum(roots.data(), std::ssize(roots));
      for (Index node = 0; node < std::ssize(roots); ++node) add_edge(node, static_cast<Index>(roots[node]));
    }
  }

  // For each mode, the component of every index, numbered by first appearance, or -1 for an index without edges.
  std::vector<Shape> label_components() {
    Shape labels(parents_.size(), -1);
    for (Index node = 0, count = 0; node < std::ssize(labels); ++node) {
      const Index root = find_root(node);
      if (labels[root] < 0 && sizes_[root][0] + sizes_[root][1] > 1) labels[root] = count++;
      labels[node] = labels[root];
    }
    return {Shape(labels.begin(), labels.begin() + first_size_), Shape(labels.begin() + first_size_, labels.end())};
  }

  const std::array<int, 2> modes;

 private:
  Index first_size_;
  std::array<Index, 2> nonempty_counts_;
  Shape parents_;
  std::vector<std::array<Index, 2>> sizes_;  // of a root: the indices of each mode in its component
  bool is_connected_ = false;
};

}  // namespace polyad
