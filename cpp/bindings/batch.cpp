#include "fit/batch.h"

#include <span>

#include "bindings/arrays.h"
#include "bindings/gil.h"
#include "bindings/topics.h"

namespace polyad::bindings {
namespace {

// (bytes, numbers, where each item's end, {index: (out of memory, message)})
py::tuple records_of(std::span<const BatchItem> items) {
  const Output<std::int64_t> ends(std::ssize(items), 2);
  py::dict failures;
  Index bytes = 0, numbers = 0;
  for (std::size_t i = 0; i < items.size(); ++i) {
    ends.data[2 * i] = bytes += std::ssize(items[i].packed);
    ends.data[2 * i + 1] = numbers += std::ssize(items[i].report);
    if (!items[i].failure.empty()) failures[py::int_(i)] = py::make_tuple(items[i].out_of_memory, items[i].failure);
  }
  const Output<std::uint8_t> packed(Layout{{bytes}});
  const Output<double> reports(Layout{{numbers}});
  auto* next_byte = reinterpret_cast<std::byte*>(packed.data);
  double* next_number = reports.data;
  for (const BatchItem& item : items) {
    next_byte = std::ranges::copy(item.packed, next_byte).out;
    next_number = std::ranges::copy(item.report, next_number).out;
  }
  return py::make_tuple(packed.array, reports.array, ends.array, failures);
}

// Each stack has contiguous items along its first axis. `watch`, unless it is None, is called now and then with how
// many are done, and a function that until it returns gives the records so far.
py::tuple fit_stacks(const std::vector<py::array>& stacks, const std::vector<const Plan*>& plans, int threads,
                     Index spare_bytes, const py::object& watch) {
  std::vector<BatchItem> items;
  for (std::size_t k = 0; k < stacks.size(); ++k) {
    Source source = source_of(stacks[k][py::int_(0)], nullptr, spare_bytes);
    for (Index i = 0; i < stacks[k].shape(0); ++i) {
      source.data = static_cast<const std::byte*>(stacks[k].data()) + i * stacks[k].strides(0);
      items.push_back({plans[k], source});
    }
  }
  Batch batch(std::move(items));
  const auto so_far = [&] { return records_of(std::span(batch.items).first(batch.finished_in_a_row())); };
  std::function<void()> meanwhile;
  if (!watch.is_none()) meanwhile = [&] { watch(batch.finished(), py::cpp_function(so_far)); };
  without_gil(threads, [&] { batch.run(); }, meanwhile);
  return records_of(batch.items);
}

}  // namespace

void register_batch(py::module_& module) { module.def("run_batch", fit_stacks); }

}  // namespace polyad::bindings
