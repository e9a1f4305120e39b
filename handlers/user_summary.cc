// An aggregate that a user has written. The daemon runs its steps.

#include "handlers/sql/names.h"
#include "handlers/summaries.h"

namespace tailrace::builtin {
namespace {

struct Steps {
  const detail::Link* link;
  int32_t function;

  std::string_view Run(int32_t step, TupleView first = {}, TupleView second = {}) const {
    const std::array tuples = {detail::ToAbi(first), detail::ToAbi(second)};
    TailraceBytes result{};
    link->Call(&TailraceHost::aggregate, function, step, tuples.data(), &result);
    return detail::FromAbi(result);
  }
};

class UserSummary : public Summary {
 public:
  UserSummary(Steps steps, const Layout& types, sql::Expressions arguments)
      : Summary(types.at(1).type, types.at(2).type),
        steps_(steps),
        arguments_(std::move(arguments)) {}

  sql::Datum OfRow(TupleView row, Timestamp /*time*/) override {
    value_.Reset(arguments_.size());
    for (size_t field = 0; const sql::Expression& argument : arguments_) {
      const sql::Datum value = argument(row);
      if (value.IsNull()) return value;
      value.Write(value_, field++, argument.GetKind());
    }
    return sql::Datum(steps_.Run(TAILRACE_AGGREGATE_START, value_.View()));
  }

  sql::Datum Merge(TupleView earlier, TupleView later) override {
    return sql::Datum(steps_.Run(TAILRACE_AGGREGATE_MERGE, earlier, later));
  }

  sql::Datum ResultOf(TupleView partial) override {
    const TupleView result(steps_.Run(TAILRACE_AGGREGATE_FINISH, partial));
    return sql::Datum::Read(result, 0, result_type.GetKind());
  }

 private:
  Steps steps_;
  sql::Expressions arguments_;
  TupleWriter value_;
};

// Only where no value is lost, as for the columns that a handler reads.
sql::Expression Widened(sql::Expression given, const ColumnType& wanted,
                        const std::string& function) {
  const bool widens = sql::IsNumber(given.type) && sql::IsNumber(wanted) &&
                      sql::CommonType(given.type, wanted).GetKind() == wanted.GetKind();
  if (widens) return sql::CastTo(std::move(given), wanted);
  const auto unquoted = [](std::string name) {
    std::erase(name, '`');
    return name;
  };
  if (unquoted(given.type.Name()) == unquoted(wanted.Name())) return given;
  throw HandlerError(
      std::format("{} takes {}, not {}. Add a CAST", function, wanted.Name(), given.type.Name()));
}

}  // namespace

std::unique_ptr<Summary> MakeUserSummary(const Setup& setup, const std::string& function,
                                         sql::Expressions& arguments) {
  Steps steps{&setup.Abi(), 0};
  for (TailraceBytes name{};; ++steps.function) {
    if (steps.link->Call(&TailraceHost::function_at, steps.function, &name) == 0) return nullptr;
    if (sql::Lowercase(std::string(detail::FromAbi(name))) == function) break;
  }
  const Layout types =
      sql::ChildrenOf(ColumnType(std::string(steps.Run(TAILRACE_AGGREGATE_TYPES))));
  const Layout wanted = sql::ChildrenOf(types.at(0).type);
  RequireArguments(function, arguments, wanted.size());
  for (size_t i = 0; i < wanted.size(); ++i)
    arguments[i] = Widened(std::move(arguments[i]), wanted[i].type, function);
  return std::make_unique<UserSummary>(steps, types, std::move(arguments));
}

}  // namespace tailrace::builtin
