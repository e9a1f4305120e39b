#pragma once

#include <vector>

#include <tailrace/tailrace.h>

namespace tailrace::builtin {

/// A list of times in one value. It reuses its buffers, where a ValueState allocates for each call.
class PassedTimes : private ValueState<std::vector<Timestamp>> {
 public:
  explicit PassedTimes(ValueState<std::vector<Timestamp>> value) : ValueState(value) {}

  using ValueState::Clear;
  using ValueState::Exists;

  /// Empty if it is absent. The caller may change the list, which lasts until the next Get.
  std::vector<Timestamp>& Get() {
    times_.clear();
    TailraceBytes value{};
    if (!Has({}, value)) return times_;
    const TupleView list = TupleView(detail::FromAbi(value)).Nested(0);
    for (size_t i = 0; i < list.Count(); ++i) times_.emplace_back(Duration(list.Int(i)));
    return times_;
  }

  void Set(const std::vector<Timestamp>& times) {
    list_.Reset(times.size());
    for (size_t i = 0; i < times.size(); ++i) list_.SetInt(i, times[i].time_since_epoch().count());
    value_.Reset(1);
    value_.SetNested(0, list_.View());
    WriteTuple({}, value_.View());
  }

 private:
  std::vector<Timestamp> times_;
  TupleWriter list_;
  TupleWriter value_;
};

}  // namespace tailrace::builtin
