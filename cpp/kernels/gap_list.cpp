#include "kernels/gap_list.h"

#include <span>

#include "base/parallel.h"
#include "kernels/copy.h"
#include "kernels/packet.h"

namespace polyad {
namespace {

using Columns = std::span<const std::uint16_t>;

// out = the sum of the listed rows of `terms`. Summing in stages keeps rounding from growing with their number.
template <class T>
[[gnu::flatten]] void sum_rows(T* out, const MatrixView<T>& terms, Columns listed) {
  simd::for_packets<T>(terms.cols, [&](Index j, auto lanes) {
    using P = decltype(lanes.load(out));
    P total = simd::pset1<P>(T(0));
    for_blocks({0, std::ssize(listed)}, 256, [&](Range stage) {
      P sum = simd::pset1<P>(T(0));
      for (Index k = stage.begin; k < stage.end; ++k) sum = simd::padd(sum, lanes.load(terms.at(listed[k]) + j));
      total = simd::padd(total, sum);
    });
    lanes.store(out + j, total);
  });
}

// Turns the sum over a row's gaps into that over the rest. Returns false if that cancels in a square |a_r|², whose
// rounding bounds that of the other pairs.
template <class T>
bool subtract_from(const T* __restrict all, T* __restrict sum, Index size) {
  for (Index j = 0; j < size; ++j) sum[j] = all[j] - sum[j];
  bool accurate = true;
  for (Index j = 0, step = 2; j < size; j += step++) accurate &= 4 * std::real(sum[j]) >= std::real(all[j]);
  return accurate;
}

}  // namespace

template <class T>
std::unique_ptr<GapList<T>> GapList<T>::of(const TensorView<T>& x, double share, Index spare_bytes) {
  constexpr double kBytesEach = 64;
  const Index size = x.size(), tasks = task_count(size);
  if (share > kMaxMissingFraction || kBytesEach * share * size > spare_bytes || size == 0 || size >> 32 > 0)
    return nullptr;
  std::vector<std::vector<std::uint32_t>> found(tasks);
  parallel_for(tasks, [&](Index task) {
    Buffer<T> storage;
    for_blocks(Range{0, size}.part(task, tasks), 2048, [&](Range block) {
      const T* const entries = decoded(x.flat().col_block(block), storage).data;
      std::uint32_t offsets[2048];
      Index count = 0;
      for (Index i = 0; i < block.size(); ++i) {
        offsets[count] = block.begin + i;
        count += is_gap(entries[i]);
      }
      found[task].insert(found[task].end(), offsets, offsets + count);
    });
  });
  auto list = std::make_unique<GapList>();
  list->layout_ = x;
  for (const auto& part : found) list->offsets_.insert(list->offsets_.end(), part.begin(), part.end());
  return list;
}

// A counting sort of the list.
template <class T>
const typename GapList<T>::Rows& GapList<T>::rows_of(KeptRun run) {
  for (const Rows& known : unfoldings_) {
    if (known.run.first == run.first && known.run.count == run.count) return known;
  }
  const bool wraps = run.first + run.count > layout_.order();
  const Slabs s = run.slabs(layout_);
  const auto place = [wraps, middle = std::uint32_t(s.middle), inner = std::uint32_t(s.inner)](std::uint32_t offset) {
    const std::uint32_t fiber = offset / inner, centre = fiber % middle, rest = fiber / middle * inner + offset % inner;
    return wraps ? std::pair(rest, centre) : std::pair(centre, rest);
  };
  Rows rows{run, std::vector<std::uint32_t>(wraps ? s.outer * s.inner : s.middle),
            std::vector<std::uint16_t>(offsets_.size())};
  for (const std::uint32_t offset : offsets_) ++rows.ends[place(offset).first];
  std::exclusive_scan(rows.ends.begin(), rows.ends.end(), rows.ends.begin(), 0u);
  for (const std::uint32_t offset : offsets_) {
    const auto [row, column] = place(offset);
    rows.columns[rows.ends[row]++] = column;
  }
  return unfoldings_.emplace_back(std::move(rows));
}

template <class T>
void GapList<T>::contract(MatrixSpan<T> out, KeptRun run, Index first_row, const MatrixView<T>& terms) {
  const Rows& rows = rows_of(run);
  const auto get_offset = [&](Index i) { return first_row + i > 0 ? rows.ends[first_row + i - 1] : 0; };
  std::vector<std::uint16_t> every(terms.rows);
  std::iota(every.begin(), every.end(), 0);
  const Buffer<T> all(out.cols);
  sum_rows(all.data(), terms, every);

  const double work = 4 * simd::work<T>(out.cols) * (get_offset(out.rows) - get_offset(0) + 2 * out.rows);
  parallel_ranges(out.rows, work, 1, [&](Range part) {
    std::vector<std::uint16_t> observed;
    for (Index i = part.begin; i < part.end; ++i) {
      const Columns missing(rows.columns.data() + get_offset(i), rows.columns.data() + get_offset(i + 1));
      if (missing.empty()) {
        simd::for_packets<T>(out.cols,
                             [&](Index j, auto lanes) { lanes.store(out.at(i, j), lanes.load(all.data() + j)); });
        continue;
      }
      sum_rows(out.at(i), terms, missing);
      if (subtract_from(all.data(), out.at(i), out.cols)) continue;
      observed.clear();
      std::ranges::set_difference(every, missing, std::back_inserter(observed));
      sum_rows(out.at(i), terms, observed);
    }
  });
}

#define INSTANTIATE(T) template class GapList<T>;
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
