/* tools/node/addon/bridge/jobs/watch.h: the event loop's own wait, for one thing at a time.
 * Waking a thread, and being woken by it, takes a good part of a quick query's time.
 * Ownership: the environment's. It ends with that. */
#pragma once
#include "tools/node/addon/bridge/values/js.h"

struct watch;

/* Called once for each wait, with no scope open; and, without the environment, when that ends. */
typedef void watch_fn(napi_env, void *arg);

/* NULL on failure. */
struct watch *watch_new(napi_env, watch_fn *woken, void *arg);
/* Waits until the descriptor is readable, but only briefly; with -1, for the loop's next round.
 * Meanwhile the loop stays alive. Stop the wait before the descriptor can be closed. */
void watch_start(struct watch *, int fd);
void watch_stop(struct watch *);
