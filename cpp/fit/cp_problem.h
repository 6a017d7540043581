// CP as a problem for the search. Its first runs are on a compressed core where that pays.
#pragma once

#include "cp/starts.h"
#include "fit/search_core.h"
#include "fit/search_problem.h"

namespace polyad {

struct CpOptions {
  Index rank;
  CpMethod method;
  CpObjective objective;
  std::vector<StartKind> first_kinds, repeated_kinds;  // of the starts, in turn
  bool grows;                                          // where the observed entries are chained, most starts are grown
  Shape core_sizes;                                    // empty: no compression
  std::uint64_t seed;
};

template <class T>
class CpProblem final : public SearchProblem {
 public:
  using W = Wide<T>;

  // `given`, in the units of x, is the only start if there is one.
  CpProblem(ScaledTensor<T> x, CpOptions options, std::optional<CpModel<W>> given);

  bool prepare(bool may_compress) override;
  ProblemTraits get_traits() const override;

  void begin_start(Index start_index, Random random, Deadline& deadline) override;
  void begin_contraction(int failure_count, Random random) override;
  void begin_refinement() override;
  void begin_stored_run(const ResumeState& state, const std::string& prefix) override;
  Progress step(const StopRule& rule) override { return solver_->step(rule); }
  RunResult end_run(StopReason reason) override;
  void keep_as_best() override { best_ = std::exchange(ended_, {}); }

  ResidualVerdict test_residual(bool may_be_negligible, Random random, Deadline& deadline) override;
  void begin_expansion(int failure_count, Random random) override;
  bool step_expansion(const StopRule& rule) override;

  double compute_visibility() override;
  double set_ridge(double noise_error) override;

  void archive(Archive& archive, bool is_running) override;
  void export_model(ModelSlot slot, ResumeState& state, const std::string& prefix) const override;

  double finalize_model() override;
  const Gaps& get_missing_pattern() const override { return missing_; }
  std::vector<double> get_report_details() const override { return component_ridges_; }
  void pack(Packer& packer) const override;
  const CpModel<W>& get_best_model() const { return best_.model; }

 private:
  bool is_constrained() const { return x_.has_gaps() || !objective_.nonneg_modes.empty(); }
  // Missing entries and signs mean nothing in a core's coordinates. The core then serves only the first start.
  bool is_compressed() const { return core_ && !is_constrained(); }
  double get_observed_fraction() const { return 1 - missing_.share; }

  // Calls body(the tensor that runs are on).
  template <class Body>
  decltype(auto) visit_tensor(const Body& body) const {
    return is_compressed() ? body(core_->tensor()) : body(x_);
  }

  void free_workspace();
  void reset_solver();
  CpTarget<W>& get_target(Index rank);
  void begin_run(CpPoint<W> point);
  CpModel<W> convert_given(CpModel<W> model) const;
  CpPoint<W> make_given_start();
  CpModel<W> make_relaxed_start(Deadline& deadline) const;
  void move_best_to_tensor();
  double compute_final_error();

  ScaledTensor<T> x_;
  Gaps missing_;
  CpOptions options_;
  CpObjective objective_;  // that of options_, or with an automatic ridge
  std::optional<CpModel<W>> given_;
  std::optional<SearchCore<W>> core_;
  bool is_core_conclusive_ = false;  // the residual test on the core also holds for the tensor

  std::unique_ptr<CpTarget<W>> target_;
  Index target_rank_ = 0;
  std::optional<CpSolver<W>> solver_;
  CpPoint<W> ended_, best_;
  CpModel<W> candidates_;
  Run expansion_;
  bool continues_degenerate_ = false;     // the run began in an exchange on a degenerate model
  std::vector<double> component_ridges_;  // of the result, if the caller gave l2
};

}  // namespace polyad
