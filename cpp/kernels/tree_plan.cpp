#include "kernels/tree_plan.h"

#include "kernels/multiply.h"

namespace polyad {
namespace {

// Times are in vector instructions, of which a core does about two while five bytes arrive from memory.
constexpr double kCachedBytes = 1 << 20;

double time_to_move(double bytes) { return bytes / (bytes < kCachedBytes ? 32 : bytes < kSharedCacheBytes ? 12 : 5); }

double time_of_run(const Layout& layout, RowCost cost, KeptRun run, int uses) {
  const Unfolding<char> matrix = run.unfold<char>(layout, nullptr, {});
  const double rows = matrix.rows.size(), terms = matrix.cols.size();
  // Short runs leave tiles half empty, or spend their time loading and storing sums.
  const double slack = (1 + 12.0 / matrix.cols.length) * (1 + 4.0 / matrix.rows.length);
  const bool fills_lanes =
      matrix.rows.stride == 1 || (matrix.cols.length >= kGroupedTerms && matrix.rows.length >= kGroupedRows);
  const bool halved = fills_lanes && 2 * cost.row_bytes <= cost.packet_bytes;
  const double pass =
      rows * terms * cost.work * slack * (halved ? 0.5 : 1) + time_to_move(rows * terms * cost.entry_bytes) / 2;
  const bool forms_khatri_rao = run.count + 1 < layout.order();
  const double panels = forms_khatri_rao ? 4 * terms * cost.work * std::max(1.0, rows / 512) : 0;
  const double second_level =
      run.count > 1 ? uses * 3 * rows * cost.work + (uses + 2) * time_to_move(rows * cost.row_bytes) : 0;
  return pass + panels + second_level;
}

}  // namespace

KeptRun cheapest_run(const Layout& layout, RowCost cost, int mode, int upcoming,
                     const std::vector<int>& excluded_modes) {
  const int order = layout.order();
  double factor_bytes = std::accumulate(layout.shape.begin(), layout.shape.end(), 0.0) * cost.row_bytes;
  for (const int excluded : excluded_modes) factor_bytes -= layout.shape[excluded] * cost.row_bytes;
  const double preferred_bytes =
      std::max(cost.memory_share * layout.size() * cost.entry_bytes + (12 << 20), cost.factor_copies * factor_bytes);
  const double allowed_bytes = std::max(std::min(preferred_bytes, cost.spare_bytes), factor_bytes);
  KeptRun best;
  double best_time = std::numeric_limits<double>::infinity();
  for (int first = 0; first < order; ++first) {
    double kept_bytes = cost.row_bytes;
    for (int count = 1; count < order; ++count) {
      const int added_mode = layout.position((first + count - 1) % order);
      kept_bytes *= layout.shape[added_mode];
      if (kept_bytes > allowed_bytes || std::ranges::count(excluded_modes, added_mode) > 0) break;
      const KeptRun run{first, count};
      int uses = 0;
      while (uses < upcoming && run.contains(layout.position((mode + uses) % order), order)) ++uses;
      if (uses == 0) continue;
      const double time = time_of_run(layout, cost, run, uses) / uses;
      if (time < best_time) std::tie(best, best_time) = std::pair(run, time);
    }
  }
  return best;
}

}  // namespace polyad
