// Many fits, shared out among the threads. A thread that runs out of items helps with the kernels of the others.
#pragma once

#include <atomic>
#include <string>

#include "fit/fit.h"

namespace polyad {

struct BatchItem {
  const Plan* plan;  // null if Python has already found the item bad
  Source source;
  std::vector<std::byte> packed{};
  std::vector<double> report{};
  std::string failure{};
  bool out_of_memory = false;
};

class Batch {
 public:
  explicit Batch(std::vector<BatchItem> items) : items(std::move(items)), finished_(this->items.size()) {}

  void run();

  // These may be asked while it runs. Items are begun in order, so few finish before an earlier one has.
  Index finished() const { return count_; }
  Index finished_in_a_row() const { return std::find(finished_.begin(), finished_.end(), false) - finished_.begin(); }

  std::vector<BatchItem> items;

 private:
  std::vector<std::atomic<bool>> finished_;
  std::atomic<Index> count_ = 0;
};

}  // namespace polyad
