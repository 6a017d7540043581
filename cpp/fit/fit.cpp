#include "fit/fit.h"

namespace polyad {

void Fit::begin(const ResumeState& state, std::string_view solver_cache) {
  if (solver_cache.empty()) return search_.resume(state);
  Archive reader(solver_cache);
  search_.archive(reader);
}

std::string Fit::export_solver_cache() {
  Archive writer;
  search_.archive(writer);
  return writer.written();
}

bool Fit::advance(double seconds) {
  const double end_of_slice = deadline_.get_elapsed_seconds() + seconds;
  latest_iteration_.reset();
  while (!search_.is_complete() && !out_of_time_) {
    if (search_.step()) {
      const std::vector<double>& history = search_.get_current_run().history;
      latest_iteration_.emplace(std::ssize(history), history.back());
    }
    out_of_time_ = deadline_.has_passed();
    if (deadline_.has_elapsed(end_of_slice)) break;
  }
  return search_.is_complete() || out_of_time_;
}

void Fit::conclude() {
  const StopReason interruption = out_of_time_ ? StopReason::time_limit : StopReason::callback;
  search_.conclude(search_.is_complete() ? StopReason::none : interruption);
}

// See record.h.
std::vector<double> Fit::report() const {
  const Minimum& best = search_.get_best();
  const Gaps& missing = problem_->get_missing_pattern();
  std::vector<double> report{
      best.result.error, static_cast<double>(best.run.reason),         static_cast<double>(best.result.is_degenerate),
      missing.share,     static_cast<double>(best.run.history.size()), static_cast<double>(missing.empty_slices.size()),
      best.ridge};
  const auto append = [&](const std::vector<double>& part) { report.insert(report.end(), part.begin(), part.end()); };
  append(best.run.history);
  for (const auto& [mode, index] : missing.empty_slices) append({1.0 * mode, 1.0 * index});
  append(problem_->get_report_details());
  append(search_.get_start_errors());
  return report;
}

Index Fit::pack_into(std::byte* destination) const {
  Packer packer(destination);
  problem_->pack(packer);
  if (destination) std::fill(destination + packer.used(), destination + packer.bytes(), std::byte{0});
  return packer.bytes();
}

}  // namespace polyad
