#pragma once

#include <memory>
#include <vector>

#include "common/row/tuple.h"

namespace tailrace {

/// A writer for each level of a nested value, so that decoding a record allocates nothing.
class ScratchTuples {
 public:
  /// Has the next level's writer while it lives.
  class Lease {
   public:
    explicit Lease(ScratchTuples& tuples) : tuples_(tuples) {
      if (tuples.used_ == tuples.writers_.size())
        tuples.writers_.push_back(std::make_unique<TupleWriter>());
      writer_ = tuples.writers_[tuples.used_++].get();
    }
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease() { --tuples_.used_; }

    TupleWriter& operator*() const { return *writer_; }

   private:
    ScratchTuples& tuples_;
    TupleWriter* writer_;
  };

 private:
  std::vector<std::unique_ptr<TupleWriter>> writers_;
  size_t used_ = 0;
};

}  // namespace tailrace
