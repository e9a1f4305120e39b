#pragma once

#include <array>

#include <tailrace/tailrace.h>

namespace tailrace::builtin {

/// The columns that say which window a row is for.
class WindowColumns {
 public:
  WindowColumns() = default;
  explicit WindowColumns(const Setup& setup) : count_(setup.Param("window_time", false) ? 3 : 2) {}

  size_t Count() const { return count_; }
  Layout InFrontOf(Layout layout) const {
    const ColumnType time("timestamp");
    const Layout own = {{"window_start", time}, {"window_end", time}, {"window_time", time}};
    layout.insert(layout.begin(), own.begin(), own.begin() + static_cast<ptrdiff_t>(count_));
    return layout;
  }
  void Write(Timestamp start, Timestamp end, TupleWriter& row) const {
    const std::array times = {start, end, end - Duration(1)};
    for (size_t i = 0; i < count_; ++i) row.SetInt(i, times[i].time_since_epoch().count());
  }

 private:
  size_t count_ = 0;
};

}  // namespace tailrace::builtin
