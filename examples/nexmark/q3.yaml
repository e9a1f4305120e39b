# Finds who in three states sells in one category.
name: q3
checkpoint: checkpoints/q3

sources:
  person:
    file: {path: events/person}
    schema: {id: int64, name: string, city: string, state: string}
    other_fields: ignore
  auction:
    file: {path: events/auction}
    schema: {id: int64, seller: int64, category: int64}
    other_fields: ignore

operators:
  offers:
    input: auction
    handler: {builtin: filter}
    params:
      where: category = 10
  locals:
    input: person
    handler: {builtin: filter}
    params:
      where: state IN ('OR', 'ID', 'CA')
  suggestions:
    input: {offers: {key: seller}, locals: {key: id}}
    handler: {builtin: join}
    params:
      columns: name, city, state, offers.id

sinks:
  out:
    input: suggestions
    file: {path: out/q3}
