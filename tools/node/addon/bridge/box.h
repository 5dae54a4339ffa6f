/* tools/node/addon/bridge/box.h: a pointer that a JavaScript object owns.
 * Ownership: the object holds one reference, and so does each job and each child. The object can go
 * first: a worker thread that is terminated finalizes everything, whatever still runs. */
#pragma once
#include <stdatomic.h>

#include "tools/node/addon/bridge/js.h"
#include "tools/node/addon/bridge/pool.h"

/* Either function may be NULL. */
struct box_kind {
	void (*stop)(void *); /* when the object goes: makes the jobs on it end */
	void (*free)(void *);
	bool blocks; /* so both are called on the pool */
};

struct box {
	struct task task;
	atomic_int references;
	const struct box_kind *kind;
	struct box *parent;
	void *pointer;
	const void *detail; /* for the box's maker */
};

/* Takes the pointer, even if it fails. The parent may be NULL. */
napi_value box_wrap(napi_env, const struct box_kind *, void *pointer, struct box *parent);
/* Borrowed. NULL, with an exception, if the object has given it up. */
struct box *box_of(napi_env, napi_value);
/* These ignore NULL. */
struct box *box_retain(struct box *);
void box_release(struct box *);

/* release(object): gives the pointer up now, rather than when the object is collected. */
napi_value box_give_up(napi_env, napi_callback_info);
