// Shrinks a Tucker model within an error budget.
#pragma once

#include "tucker/model.h"

namespace polyad {

// Drops last slices of the core, the least energy for the storage saved first, while they add up to at most `budget`.
// Returns their energy. Energies are shares of norm².
template <class P>
double trim(TuckerModel<P>& model, double norm, double budget);

}  // namespace polyad
