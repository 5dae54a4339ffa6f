#include "tools/node/addon/bridge/box.h"

#include <stdlib.h>

static void
perform(struct box *box, void (*step)(struct task *))
{
	if (box->kind->blocks)
		pool_submit(&box->task, step);
	else
		step(&box->task);
}

static void
destroy(struct task *task)
{
	struct box *box = (struct box *)task;

	if (box->kind->free != NULL)
		box->kind->free(box->pointer);
	box_release(box->parent);
	free(box);
}

static void
stop(struct task *task)
{
	struct box *box = (struct box *)task;

	if (box->kind->stop != NULL)
		box->kind->stop(box->pointer);
	box_release(box);
}

static void
finalize(napi_env env, void *box, void *hint)
{
	(void)env, (void)hint;
	perform(box, stop);
}

napi_value
box_wrap(napi_env env, const struct box_kind *kind, void *pointer, struct box *parent)
{
	struct box *box = malloc(sizeof *box);
	napi_value object = js_object(env);

	if (box != NULL) {
		*box = (struct box){ .references = 1,
			.kind = kind,
			.parent = box_retain(parent),
			.pointer = pointer };
		if (napi_wrap(env, object, box, finalize, NULL, NULL) == napi_ok)
			return object;
		box_release(box);
	} else if (kind->free != NULL) {
		kind->free(pointer);
	}
	js_no_memory(env);
	return NULL;
}

struct box *
box_of(napi_env env, napi_value owner)
{
	void *box = NULL;

	napi_unwrap(env, owner, &box);
	if (box == NULL)
		js_usage(env, "the handle is closed");
	return box;
}

struct box *
box_retain(struct box *box)
{
	if (box != NULL)
		box->references++;
	return box;
}

void
box_release(struct box *box)
{
	if (box != NULL && --box->references == 0)
		perform(box, destroy);
}

napi_value
box_give_up(napi_env env, napi_callback_info info)
{
	void *box;

	if (napi_remove_wrap(env, js_arguments(env, info).at[0], &box) == napi_ok)
		perform(box, stop);
	return NULL;
}
