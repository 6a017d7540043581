// Adds components to a CP model and removes them. None of this reads the tensor.
#pragma once

#include "base/random.h"
#include "cp/model.h"

namespace polyad {

// A lower bound on the squared distance from `model` to any model of lower rank.
template <class W>
double bound_removal_cost(const CpModel<W>& model);

// Until `rank` components remain, removes the one that changes the model least once one factor is refitted. That also
// merges a component that is split in two. Each change is scaled by the component's entry of `observed_fractions`.
// The `skip_count` cheapest components are passed over.
template <class W>
void remove_cheapest_components(CpModel<W>& model, RowVector<double> observed_fractions, Index rank,
                                Index skip_count = 0);

// `model`, followed by up to `max_count` distinct components of `candidates`, strongest first.
template <class W>
CpModel<W> append_candidates(const CpModel<W>& model, const CpModel<W>& candidates, Index max_count);

// `model`, with up to `max_count` of its components, the strongest unless `at_random`, each split into two
// perturbed copies. One of them may stand for two components of the data.
template <class W>
CpModel<W> split_components(const CpModel<W>& model, Index max_count, bool at_random, Random& random);

}  // namespace polyad
