#pragma once

#include "handlers/sql/expression.h"
#include "handlers/sql/syntax.h"

namespace tailrace::sql {

/// Gives the names in a Syntax their meaning. A mistake throws HandlerError.
class Scope {
 public:
  /// One row of a Frame.
  struct Input {
    std::string name;
    Layout columns;
    /// Of each column: whether `*` leaves it out.
    std::vector<bool> is_in_key;
    /// If set, the row has only these columns, and each is added when an expression first reads it.
    std::optional<Layout> kept;

    static Input Of(const Setup& setup, tailrace::Input input, std::string name = "");
  };
  /// It may bind a call in its own way.
  using Hook = std::function<std::optional<Expression>(const Syntax&)>;

  explicit Scope(std::vector<Input> inputs, Hook hook = {})
      : inputs_(std::move(inputs)), hook_(std::move(hook)) {}
  /// The operator's only input.
  explicit Scope(const Setup& setup) : Scope({Input::Of(setup, setup.Input())}) {}

  Expression Bind(const Syntax& syntax);
  Expression BindCondition(std::string text);
  /// Each has its name.
  Expressions BindSelectList(const std::vector<SelectItem>& items);

  const std::vector<Input>& Inputs() const { return inputs_; }

 private:
  Expression BindCall(const Syntax& call);
  Expression BindName(const std::string& name);
  std::optional<Expression> BindQualified(const Syntax& call);
  std::optional<Expression> BindInterval(const Syntax& call);
  void AddStar(const Syntax& star, Expressions& list);
  Expression ColumnAt(size_t input, size_t column);

  std::vector<Input> inputs_;
  Hook hook_;
};

}  // namespace tailrace::sql
