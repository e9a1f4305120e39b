# It sees the public SDK and nothing else, as a user's handler does.
set(sources
  aggregates.cc dedupe.cc enrich.cc stateless.cc table_index.cc timeout.cc window.cc
  sql/functions.cc sql/operators.cc sql/parser.cc sql/tokens.cc sql/values.cc)
add_library(tailrace_builtin MODULE ${sources})
tailrace_group_by_folder(tailrace_builtin ${sources})
tailrace_include_root(tailrace_builtin PRIVATE handlers)
target_link_libraries(tailrace_builtin PRIVATE Tailrace::sdk)
