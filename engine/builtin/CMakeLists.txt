# It sees the public SDK and nothing else, as a user's handler does.
set(sources
  aggregates.cc dedupe.cc enrich.cc sql_functions.cc sql_operators.cc sql_parser.cc sql_tokens.cc
  sql_values.cc stateless.cc timeout.cc window.cc)
add_library(tailrace_builtin MODULE ${sources})
tailrace_group_by_folder(tailrace_builtin ${sources})
target_link_libraries(tailrace_builtin PRIVATE Tailrace::sdk)
