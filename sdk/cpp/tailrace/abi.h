#pragma once

/* The C interface between the daemon and a handler library. Handlers use tailrace.h instead.
 *
 * Structs only ever grow at their ends, and each side reads no further than the other's `size`.
 * Rows, keys and state values are tuples (tuple.h). Types are text, as in a pipeline's schema.
 * Times are microseconds since 1970. Bytes from the host last until the next call to the host;
 * a row and a key last for the whole callback. */

/* NOLINTBEGIN(modernize-*,performance-enum-size,readability-identifier-naming): this is C */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TAILRACE_ABI_VERSION 1
#define TAILRACE_NO_TIME INT64_MIN

enum { TAILRACE_VALUE = 0, TAILRACE_LIST = 1, TAILRACE_MAP = 2, TAILRACE_BROADCAST_MAP = 3 };
/* TAILRACE_OWN_CLOCK is the one that the operator's `time` names. */
enum { TAILRACE_PROCESSING_CLOCK = 0, TAILRACE_EVENT_CLOCK = 1, TAILRACE_OWN_CLOCK = 2 };
/* An input's index is added to TAILRACE_INPUT_LATE_BEFORE. */
enum {
  TAILRACE_NOW = 0,
  TAILRACE_WATERMARK = 1,
  TAILRACE_LATE_BEFORE = 2,
  TAILRACE_INPUT_LATE_BEFORE = 256
};
/* The steps of an aggregate. Each takes one tuple, but for the merge, which takes two:
 *   TYPES   nothing -> the text `struct<value:VALUE,partial:PARTIAL,result:RESULT>`
 *   START   a value -> a partial result
 *   MERGE   an earlier and a later partial result -> one
 *   FINISH  a partial result -> a tuple whose one field is the result
 * VALUE and PARTIAL are structs. */
enum {
  TAILRACE_AGGREGATE_TYPES = 0,
  TAILRACE_AGGREGATE_START = 1,
  TAILRACE_AGGREGATE_MERGE = 2,
  TAILRACE_AGGREGATE_FINISH = 3
};
enum {
  TAILRACE_PARAM_TEXT = 0,
  TAILRACE_PARAM_INTEGER = 1,
  TAILRACE_PARAM_REAL = 2,
  TAILRACE_PARAM_BOOL = 3,
  TAILRACE_PARAM_DURATION = 4
};

/* One handler on one worker. */
typedef struct TailraceSession TailraceSession;

typedef struct TailraceBytes {
  const char* data;
  size_t size;
} TailraceBytes;

typedef struct TailraceParam {
  TailraceBytes text;
  int64_t integer;
  double real;
} TailraceParam;

typedef struct TailraceRow {
  TailraceBytes tuple;
  int64_t event_time;
  int32_t input;
  int32_t is_tombstone;
} TailraceRow;

typedef struct TailraceInfo {
  TailraceBytes pipeline;
  TailraceBytes operator_name;
  TailraceBytes checkpoint_id;
  int64_t run;
  int64_t batch;
  int32_t worker;
  int32_t workers;
  int32_t shard;
  int32_t shards;
} TailraceInfo;

typedef struct TailraceTimer {
  int64_t time;
  int32_t clock;
  TailraceBytes tag;
} TailraceTimer;

typedef struct TailraceColumn {
  TailraceBytes name;
  TailraceBytes type;
  /* Its index in the key, or -1. */
  int32_t key_index;
} TailraceColumn;

/* A visitor returns nonzero to go on, and may not call the host. */
typedef int32_t (*TailraceItemVisitor)(void* user, TailraceBytes key, TailraceBytes value);
typedef int32_t (*TailraceTimerVisitor)(void* user, const TailraceTimer* timer);

struct TailraceHandlerType;

/* A negative result is a refusal, which `last_error` explains. */
typedef struct TailraceHost {
  size_t size;
  TailraceBytes (*last_error)(TailraceSession*);
  /* Says why the callback that is running is about to fail. */
  void (*fail)(TailraceSession*, TailraceBytes reason);
  /* The one that is being created or called, for a library whose types share their callbacks. */
  const struct TailraceHandlerType* (*handler_type)(TailraceSession*);

  /* During `create` only. `param`, `initial_state` and those that end in `_at` return 0 for an
   * absent one; the others return an index. */
  int32_t (*param)(TailraceSession*, TailraceBytes name, int32_t kind, TailraceParam* value);
  /* A single value counts as a list of one. */
  int32_t (*param_at)(TailraceSession*, TailraceBytes name, int32_t index, int32_t kind,
                      TailraceParam* value);
  int32_t (*input_at)(TailraceSession*, int32_t index, TailraceBytes* name);
  int32_t (*column_at)(TailraceSession*, int32_t input, int32_t index, TailraceColumn* column);
  /* An empty name stands for the only input. */
  int32_t (*input)(TailraceSession*, TailraceBytes name);
  int32_t (*initial_state)(TailraceSession*, int32_t* input);
  int32_t (*column)(TailraceSession*, int32_t input, TailraceBytes name, TailraceBytes* type);
  int32_t (*key_column)(TailraceSession*, int32_t index, TailraceBytes* type);
  int32_t (*require_clock)(TailraceSession*, int32_t clock);
  int32_t (*declare_state)(TailraceSession*, int32_t kind, TailraceBytes name,
                           TailraceBytes key_type, TailraceBytes value_type, int64_t ttl);
  int32_t (*declare_output)(TailraceSession*, TailraceBytes name, TailraceBytes type);
  /* The output has the input's columns and no others. */
  int32_t (*declare_output_like)(TailraceSession*, TailraceBytes name, int32_t input);

  /* During the `on_` callbacks only. `key` is a map's key, and empty for the other kinds. */
  int32_t (*read_info)(TailraceSession*, const TailraceInfo** info);
  int32_t (*current_key)(TailraceSession*, TailraceBytes* key);
  int32_t (*read_time)(TailraceSession*, int32_t which, int64_t* time);
  int32_t (*emit)(TailraceSession*, int32_t output, TailraceBytes tuple);
  /* Returns 0 for an absent value. */
  int32_t (*get)(TailraceSession*, int32_t state, TailraceBytes key, TailraceBytes* value);
  /* Appends, on a list. */
  int32_t (*put)(TailraceSession*, int32_t state, TailraceBytes key, TailraceBytes value);
  int32_t (*remove)(TailraceSession*, int32_t state, TailraceBytes key);
  int32_t (*clear)(TailraceSession*, int32_t state);
  /* Visits a list in order, or a map in key order from just after `key`. */
  int32_t (*scan)(TailraceSession*, int32_t state, TailraceBytes key, TailraceItemVisitor visit,
                  void* user);
  int32_t (*set_timer)(TailraceSession*, const TailraceTimer* timer);
  /* With a tag, the time and the clock are ignored. */
  int32_t (*delete_timer)(TailraceSession*, const TailraceTimer* timer);
  int32_t (*list_timers)(TailraceSession*, TailraceTimerVisitor visit, void* user);
  /* As `get`, but it counts as a `put` too: until its next call to the host, the handler may change
   * the tuple's bytes where they are. Not for a list. */
  int32_t (*edit)(TailraceSession*, int32_t state, TailraceBytes key, char** tuple, size_t* size);
  /* As `emit`, but the row is a tombstone. Without bytes, it has only the current key's columns. */
  int32_t (*emit_tombstone)(TailraceSession*, int32_t output, TailraceBytes tuple);

  /* At any time. These list the operator's `functions`, and run a step of one. The result lasts
   * until that function's next step. */
  int32_t (*function_at)(TailraceSession*, int32_t index, TailraceBytes* name);
  int32_t (*aggregate)(TailraceSession*, int32_t function, int32_t step,
                       const TailraceBytes* tuples, TailraceBytes* result);

  /* During `create` only. Returns 0 if the operator is not async. */
  int32_t (*async_timeout)(TailraceSession*, int64_t* timeout);
  /* During `on_block` only: what is emitted from now on comes from the row at this index. */
  int32_t (*for_row)(TailraceSession*, int64_t index);
} TailraceHost;

/* A callback that fails calls the host's `fail`, then returns null or a negative number. */
typedef struct TailraceHandlerType {
  size_t size;
  int32_t abi_version;
  const char* name;
  void* (*create)(const TailraceHost* host, TailraceSession* session);
  int32_t (*on_row)(void* handler, const TailraceRow* row);
  int32_t (*on_timer)(void* handler, const TailraceTimer* timer);
  /* These two may be null. */
  int32_t (*on_rows)(void* handler, const TailraceRow* const* rows, size_t count);
  int32_t (*on_initial_state)(void* handler, const TailraceRow* row);
  /* Closes the handler and frees it. */
  int32_t (*destroy)(void* handler);
  /* Both may be null. They enclose a run of callbacks that one thread makes without a pause, so a
   * lock may be held between them. Callbacks may come outside a run too. */
  void (*begin_run)(void* handler);
  void (*end_run)(void* handler);
  /* Set only for an aggregate, in place of the `on_` callbacks. Of the host, an aggregate may use
   * only `fail` and `handler_type`. */
  int32_t (*aggregate)(void* handler, int32_t step, const TailraceBytes* tuples,
                       TailraceBytes* result);
  /* It may be null. */
  int32_t (*on_broadcast)(void* handler, const TailraceRow* row);
  /* It may be null. If not, it gets all rows in place of `on_row`, and the operator has no key. */
  int32_t (*on_block)(void* handler, const TailraceRow* const* rows, size_t count);
} TailraceHandlerType;

/* A library exports this as `tailrace_handler_at`. It returns null past the last handler. */
typedef const TailraceHandlerType* (*TailraceHandlerAt)(size_t index);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,performance-enum-size,readability-identifier-naming) */
