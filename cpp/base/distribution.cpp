#include "base/distribution.h"

namespace polyad {

Layout Distribution::thickest() const {
  if (!partition) return *this;
  Index thickness = 0;
  for (Index p = 0; p < partition->processes(); ++p) thickness = std::max(thickness, partition->range_of(p).size());
  return resized(partition->mode, thickness);
}

Index Distribution::whole_offset(Index offset) const {
  if (!partition) return offset;
  const Slabs s = around(partition->mode);
  const Range rows = own(partition->mode);
  const Index run = rows.size() * s.inner;
  return (offset / run * s.middle + rows.begin) * s.inner + offset % run;
}

std::vector<double> Distribution::each(double value) const {
  std::vector<double> values(partition ? partition->processes() : 1);
  values[partition ? partition->self : 0] = value;
  sum(values.data(), std::ssize(values));
  return values;
}

}  // namespace polyad
