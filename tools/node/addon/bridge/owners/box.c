#include "tools/node/addon/bridge/owners/box.h"

#include <stdlib.h>

#include "tools/node/addon/bridge/owners/environment.h"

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

void
box_drop(struct box *box)
{
	if (box != NULL)
		perform(box, stop);
}

static void
finalize(napi_env env, void *box, void *hint)
{
	(void)env, (void)hint;
	box_drop(box);
}

static struct box *
box_new(const struct box_kind *kind, void *pointer, struct box *parent)
{
	struct box *box = malloc(sizeof *box);

	if (box != NULL)
		*box = (struct box){ .references = 1,
			.kind = kind,
			.parent = box_retain(parent),
			.pointer = pointer };
	else if (kind->free != NULL)
		kind->free(pointer);
	return box;
}

static napi_value
fail_to_own(napi_env env, struct box *box)
{
	box_release(box);
	js_no_memory(env);
	return NULL;
}

napi_value
box_wrap(napi_env env, const struct box_kind *kind, void *pointer, struct box *parent)
{
	struct box *box = box_new(kind, pointer, parent);
	napi_value object = js_object(env);

	if (box == NULL || napi_wrap(env, object, box, finalize, NULL, NULL) != napi_ok)
		return fail_to_own(env, box);
	return object;
}

napi_value
box_hold(napi_env env, const struct box_kind *kind, void *pointer)
{
	struct box *box = box_new(kind, pointer, NULL);
	uint32_t number;

	if (box == NULL || !held_add(&environment_of(env)->held, box, &number))
		return fail_to_own(env, box);
	return js_number(env, number);
}

struct box *
box_of(napi_env env, napi_value owner)
{
	void *box = NULL;
	uint32_t number;

	if (napi_get_value_uint32(env, owner, &number) == napi_ok)
		box = held_find(&environment_of(env)->held, number);
	else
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
	napi_value owner = js_arguments(env, info).at[0];
	void *box = NULL;
	uint32_t number;

	if (napi_get_value_uint32(env, owner, &number) == napi_ok)
		box = held_remove(&environment_of(env)->held, number);
	else
		napi_remove_wrap(env, owner, &box);
	box_drop(box);
	return NULL;
}
