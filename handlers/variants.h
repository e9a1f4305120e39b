#pragma once

#include <memory>

#include <tailrace/tailrace.h>

namespace tailrace::builtin {

/// The handler that `kMake` chooses by the operator's params.
template <std::unique_ptr<Handler> (*kMake)(Setup&)>
class Chosen : public Handler {
 public:
  explicit Chosen(Setup& setup) : chosen_(kMake(setup)) {}

  void OnRow(const Row& row, Context& ctx) override { chosen_->OnRow(row, ctx); }
  void OnTimer(const Timer& timer, Context& ctx) override { chosen_->OnTimer(timer, ctx); }

 private:
  std::unique_ptr<Handler> chosen_;
};

}  // namespace tailrace::builtin
