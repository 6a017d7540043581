#include "fit/batch.h"

#include <stdexcept>

#include "base/parallel.h"

namespace polyad {
namespace {

void fit_item(BatchItem& item) {
  try {
    const std::unique_ptr<Fit> fit = item.plan->make(item.source);
    fit->run();
    std::vector<std::byte> packed(fit->packed_bytes());
    fit->pack_into(packed.data());
    item.report = fit->report();
    item.packed = std::move(packed);
  } catch (const std::invalid_argument& error) {
    item.failure = error.what();
  } catch (const std::bad_alloc&) {
    item.failure = "there is not enough memory for this fit";
    item.out_of_memory = true;
  }
}

}  // namespace

void Batch::run() {
  parallel_for(std::ssize(items), [&](Index i) {
    if (items[i].plan) fit_item(items[i]);
    if (items[i].report.empty()) items[i].report = report_of_failure();
    finished_[i] = true;
    ++count_;
  });
}

}  // namespace polyad
