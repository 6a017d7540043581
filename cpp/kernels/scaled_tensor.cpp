#include "kernels/scaled_tensor.h"

#include <stdexcept>
#include <string>

#include "kernels/copy.h"
#include "kernels/norm.h"

namespace polyad {
namespace {

// "x[1, 2, 3]" for the first entry that passes the test, or nothing.
template <class T>
std::string first_entry(const ScaledTensor<T>& x, bool (*test)(T)) {
  Index first = x.size();
  Buffer<T> storage;
  for_blocks({0, x.local.size()}, 4096, [&](Range block) {
    if (first < x.size()) return;
    const T* entries = decoded(x.local.flat().col_block(block), storage).data;
    const Index found = std::find_if(entries, entries + block.size(), test) - entries;
    if (found < block.size()) first = x.whole_offset(block.begin + found);
  });
  first = std::ranges::min(x.each(first));
  if (first == x.size()) return "";
  std::string text;
  for (const Index i : x.index_at(first)) text.append(text.empty() ? "x[" : ", ").append(std::to_string(i));
  return text + "]";
}

template <class T>
double whole_norm(const ScaledTensor<T>& x) {
  const double own = norm(x.local.flat());
  if (!x.partition) return own;
  const std::vector<double> norms = x.each(own);
  return norm(norms.data(), std::ssize(norms));
}

}  // namespace

template <class T>
ScaledTensor<T>::ScaledTensor(Distribution whole, TensorView<T> slab, double known_norm)
    : Distribution(std::move(whole)), local(std::move(slab)) {
  norm = known_norm < 0 ? whole_norm(*this) : known_norm;
  scale = unit_scale(norm);
}

template <class T>
ScaledTensor<T>::ScaledTensor(const Source& source, const char* refuses_gaps)
    : ScaledTensor(source.distribution(), {source.layout, static_cast<const T*>(source.data), {source.encoding}}) {
  if (std::isnan(norm)) {
    if (refuses_gaps) {
      throw std::invalid_argument(first_entry(*this, is_gap<T>) + " is missing (NaN or masked), and " + refuses_gaps +
                                  " cannot handle missing data; polyad.tucker with ranks can, and so can polyad.cp");
    }
    local = local.read_as(Entries::zero_filled);
    norm = whole_norm(*this);
    scale = unit_scale(norm);
    if (norm == 0 && first_entry<T>(*this, [](T entry) { return !is_gap(entry); }).empty())
      throw std::invalid_argument("every entry of x is missing (NaN or masked)");
  }
  if (norm <= std::numeric_limits<Real<T>>::max() / 4) return;
  const std::string infinite =
      first_entry<T>(*this, [](T entry) { return !is_gap(entry) && !Eigen::numext::isfinite(entry); });
  throw std::invalid_argument(infinite.empty()
                                  ? "the norm of x is too large for its dtype; scale x down"
                                  : infinite + " is infinite; every entry must be finite, or NaN if it is missing");
}

template <class T>
double ScaledTensor<T>::precision() const {
  const double entry = norm / std::sqrt(static_cast<double>(size()));
  const double smallest = std::numeric_limits<Real<T>>::min();
  return epsilon<T> * (entry > 0 && entry < smallest ? std::min(smallest / entry, 1e-2 / epsilon<T>) : 1);
}

#define INSTANTIATE(T) template struct ScaledTensor<T>;
POLYAD_FOR_ALL_SCALARS(INSTANTIATE)
#undef INSTANTIATE

}  // namespace polyad
