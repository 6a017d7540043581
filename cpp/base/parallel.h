// The thread pool. Work is cut into tasks by its shape alone, and partial sums are added in a fixed order, so the
// number of threads never changes a bit of a result.
#pragma once

#include "base/execution.h"
#include "base/workspace.h"

namespace polyad {

// Work is counted in vector instructions. This much takes about ten microseconds, which is worth handing out.
inline constexpr double kTaskWork = 65536;
inline constexpr Index kMaxTasks = 128;

inline Index task_count(double work) { return static_cast<Index>(std::clamp<double>(work / kTaskWork, 1, kMaxTasks)); }

void run_tasks(Index count, void (*run)(const void* body, Index task), const void* body);

// Calls body(0), ..., body(count - 1) on the threads of the current Execution. Calls may nest, and may come from
// several threads at once. The first exception ends the loop and is rethrown.
template <class Body>
void parallel_for(Index count, const Body& body) {
  if (count == 1) return body(Index{0});
  run_tasks(count, [](const void* erased, Index task) { (*static_cast<const Body*>(erased))(task); }, &body);
}

// Calls body(Range) on parts of 0, ..., size - 1 that are cut at multiples of `grain`.
template <class Body>
void parallel_ranges(Index size, double work, Index grain, const Body& body) {
  if (work < 2 * kTaskWork) return body(Range{0, size});
  const Index count = std::min(task_count(work), ceil_div(size, grain));
  parallel_for(count, [&](Index task) { body(Range{0, size}.part(task, count, grain)); });
}

// The sum of body(Range) over parts of 0, ..., size - 1.
template <class Body>
double parallel_total(Index size, double work, const Body& body) {
  const Index count = std::min(task_count(work), size);
  double parts[kMaxTasks];
  parallel_for(count, [&](Index task) { parts[task] = body(Range{0, size}.part(task, count)); });
  return std::accumulate(parts, parts + count, 0.0);
}

// How a matrix whose entries are sums over `terms` terms is cut into tasks.
struct SumSplit {
  Index row_parts, term_parts;

  // For a product that streams a large operand. Parts have at least about these many rows and terms, if they can.
  struct Least {
    Index rows = 512, terms = 256;
  };
  static SumSplit by_rows(Index rows, Index row_bytes, Index terms, double work, Least least);
  // For one in which a task prepares its terms for all rows, so that cutting rows repeats work.
  static SumSplit by_terms(Index rows, Index row_bytes, Index terms, double work);
};

inline constexpr Index kRowGrain = 24;  // a multiple of every tile's height

// A product with a few columns is bound by memory, which wants long runs along whichever axis is contiguous.
template <class T>
SumSplit::Least least_parts(Index cols, bool contiguous_terms) {
  constexpr Index kRun = (32 << 10) / sizeof(T);
  if (cols > 2) return {};
  return contiguous_terms ? SumSplit::Least{.terms = kRun} : SumSplit::Least{kRun, 32};
}

// Fills `out`, given body(rows, terms, target), which sets `target` to those rows summed over those terms.
template <class T, class Body>
void parallel_sum(MatrixSpan<T> out, SumSplit split, Index terms, const Body& body) {
  const Range all_rows{0, out.rows}, all_terms{0, terms};
  Buffer<T> buffer;
  const MatrixSpan<T> stacked = buffer.matrix((split.term_parts - 1) * out.rows, out.cols);
  const auto partial = [&](Index part) {
    return part == 0 ? out : stacked.row_block({(part - 1) * out.rows, part * out.rows});
  };
  parallel_for(split.row_parts * split.term_parts, [&](Index task) {
    const Index part = task / split.row_parts;
    const Range rows = all_rows.part(task % split.row_parts, split.row_parts, kRowGrain);
    body(rows, all_terms.part(part, split.term_parts), partial(part).row_block(rows));
  });
  if (split.term_parts == 1) return;
  parallel_ranges(out.rows, static_cast<double>(stacked.rows * stacked.cols), 1, [&](Range rows) {
    for (Index part = 1; part < split.term_parts; ++part) {
      const MatrixSpan<T> total = out.row_block(rows), term = partial(part).row_block(rows);
      if (total.row_stride == total.cols) {
        using Flat = Eigen::Map<RowVector<T>>;
        Flat(total.data, total.rows * total.cols) += Flat(term.data, term.rows * term.cols);
      } else {
        total.eigen() += term.eigen();
      }
    }
  });
}

template <class T, class Body>
void parallel_sum(MatrixSpan<T> out, Index terms, double work, const Body& body, SumSplit::Least least = {}) {
  if (work < 2 * kTaskWork) return body(Range{0, out.rows}, Range{0, terms}, out);
  parallel_sum(out, SumSplit::by_rows(out.rows, out.cols * sizeof(T), terms, work, least), terms, body);
}

}  // namespace polyad
