#pragma once

// What the tests of KeyedState share.

#include <string>

#include "state/keyed_state.h"
#include "support/must.h"

namespace tailrace::test {

constexpr Micros kTtl = 300;

/// A value, a list and a map, and then the same three with a TTL.
inline StateLayout Layout() {
  StateLayout layout{.base = 1};
  for (const Micros ttl : {Micros{0}, kTtl}) {
    for (const VariableKind kind :
         {VariableKind::kValue, VariableKind::kList, VariableKind::kMap}) {
      layout.variables.push_back({static_cast<SpaceId>(10 + layout.variables.size()), kind, ttl});
    }
  }
  return layout;
}

struct ManualClock : WallClock {
  Micros now = 0;
  Micros Now() const override { return now; }
};

/// As with encoded keys, none starts with another.
inline std::string KeyNumbered(size_t number) { return "key" + std::to_string(number) + "."; }

inline Changelog ChangelogOf(const FrozenState& frozen) {
  return {2, std::string(Must(CompressFrame(frozen.logged.View())).View())};
}

}  // namespace tailrace::test
