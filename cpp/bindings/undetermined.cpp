#include "kernels/undetermined.h"

#include "base/parallel.h"
#include "bindings/arrays.h"
#include "bindings/gil.h"
#include "bindings/topics.h"

namespace polyad::bindings {
namespace {

// (slices, group_modes, group_labels). x has any strides, unless it is a slab of `partition`.
py::tuple find_undetermined_in_tensor(const py::array& x, const py::dtype& dtype, const Shape& unknown_counts,
                                      const Partition* partition, Index spare_bytes, int threads) {
  Undetermined found;
  with_scalar_of(dtype, [&]<class T>(T) {
    const Operand<T> operand(x);
    TensorView<T> slab = operand.view();
    if (partition) slab.fortran = partition->fortran;
    without_gil(threads, [&] {
      found = find_undetermined(Distribution::of_slab(slab, partition, spare_bytes), slab, unknown_counts);
    });
  });
  return py::make_tuple(found.slices, found.group_modes, found.group_labels);
}

template <class T>
bool is_undetermined(const Source& item, const Shape& unknown_counts) {
  const TensorView<T> x{item.layout, static_cast<const T*>(item.data), {item.encoding}};
  return !find_undetermined(item.distribution(), x, unknown_counts).is_empty();
}

// The indices of the undetermined items of `stacks`, which are as for run_batch. `kind_of_item` has each item's index
// into `kinds`, of (dtype, unknown_counts), or -1 to skip the item.
Shape find_undetermined_items(const std::vector<py::array>& stacks, const py::array_t<Index>& kind_of_item,
                              const std::vector<std::pair<py::dtype, Shape>>& kinds, Index spare_bytes, int threads) {
  struct Item {
    Index index;
    Source source;
    decltype(&is_undetermined<double>) test;
    const Shape* unknown_counts;
    bool result = false;
  };
  std::vector<Item> items;
  Index index = 0;
  for (const py::array& stack : stacks) {
    std::optional<Source> source;
    for (Index i = 0; i < stack.shape(0); ++i, ++index) {
      if (kind_of_item.at(index) < 0) continue;
      const auto& [dtype, unknown_counts] = kinds.at(kind_of_item.at(index));
      if (!source) source = source_of(stack[py::int_(0)], nullptr, spare_bytes);
      source->data = static_cast<const std::byte*>(stack.data()) + i * stack.strides(0);
      items.push_back(
          {index, *source, with_scalar_of(dtype, []<class T>(T) { return &is_undetermined<T>; }), &unknown_counts});
    }
  }
  without_gil(threads, [&] {
    parallel_for(std::ssize(items),
                 [&](Index i) { items[i].result = items[i].test(items[i].source, *items[i].unknown_counts); });
  });
  Shape indices;
  for (const Item& item : items) {
    if (item.result) indices.push_back(item.index);
  }
  return indices;
}

}  // namespace

void register_undetermined(py::module_& module) {
  module.def("find_undetermined", find_undetermined_in_tensor);
  module.def("find_undetermined_items", find_undetermined_items);
}

}  // namespace polyad::bindings
