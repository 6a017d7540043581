// Tucker as a problem for the search. Its first start is the HOSVD.
#pragma once

#include <memory>

#include "fit/search_problem.h"
#include "tucker/hosvd.h"

namespace polyad {

// Unless it `iterates`, the HOSVD is the result. The `given` bases, if there are any, replace the HOSVD.
template <class T, class P>
std::unique_ptr<SearchProblem> make_tucker_problem(const Source& x, const HosvdOptions& options, bool iterates,
                                                   Matrices<Wide<T>> given);

}  // namespace polyad
