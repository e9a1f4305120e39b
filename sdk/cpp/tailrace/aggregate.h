#pragma once

#include <memory>
#include <string>

#include "link.h"
#include "types.h"

namespace tailrace {

/// An aggregate of your own, for the ready handlers `window` and `aggregate`. Derive from it, with
/// a constructor that takes nothing. Each worker has its own instance.
///
/// A Value that is a struct takes one argument for each field. Rows with a null argument are
/// skipped. A Partial is stored as state is.
template <class Value, class Partial, class Result>
class Aggregate {
 public:
  virtual ~Aggregate() = default;

  /// The partial result of one row.
  virtual Partial Start(const Value& value) = 0;
  /// Any partial results may be merged, so their grouping must not matter.
  virtual Partial Merge(const Partial& earlier, const Partial& later) = 0;
  virtual Result Finish(const Partial& partial) = 0;
};

namespace detail {

template <class Value, class Partial, class Result>
std::string_view RunStep(Aggregate<Value, Partial, Result>& aggregate, int32_t step,
                         const TailraceBytes* tuples, TupleWriter& out) {
  const auto partial = [&](size_t i) {
    return Whole<Partial>::Read(TupleView(FromAbi(tuples[i])));
  };
  if (step == TAILRACE_AGGREGATE_START) {
    const Value value = Whole<Value>::Read(TupleView(FromAbi(tuples[0])));
    return Whole<Partial>::Write(out, aggregate.Start(value)).Encoded();
  }
  if (step == TAILRACE_AGGREGATE_MERGE)
    return Whole<Partial>::Write(out, aggregate.Merge(partial(0), partial(1))).Encoded();
  out.Reset(1);
  if (step == TAILRACE_AGGREGATE_FINISH) {
    Codec<Result>::Write(out, 0, aggregate.Finish(partial(0)));
    return out.View().Encoded();
  }
  out.SetText(0, "struct<value:" + Whole<Value>::Name() + ",partial:" + Whole<Partial>::Name() +
                     ",result:" + Codec<Result>::Name() + ">");
  return out.View().Text(0);
}

template <class T>
struct AggregateInstance {
  Link link;
  std::unique_ptr<T> aggregate;
  TupleWriter out;

  static void* Create(const TailraceHost* host, TailraceSession* session) {
    auto self = std::make_unique<AggregateInstance>();
    self->link.host = host;
    self->link.session = session;
    const int32_t result = self->link.Guard([&] { self->aggregate = std::make_unique<T>(); });
    return result < 0 ? nullptr : self.release();
  }

  static int32_t Run(void* instance, int32_t step, const TailraceBytes* tuples,
                     TailraceBytes* result) {
    auto& self = *static_cast<AggregateInstance*>(instance);
    return self.link.Guard(
        [&] { *result = ToAbi(RunStep(*self.aggregate, step, tuples, self.out)); });
  }

  static int32_t Destroy(void* instance) {
    delete static_cast<AggregateInstance*>(instance);
    return 0;
  }

  static constexpr TailraceHandlerType Describe(const char* name) noexcept {
    TailraceHandlerType type{};
    type.size = sizeof type;
    type.abi_version = TAILRACE_ABI_VERSION;
    type.name = name;
    type.create = Create;
    type.destroy = Destroy;
    type.aggregate = Run;
    return type;
  }
};

}  // namespace detail
}  // namespace tailrace
