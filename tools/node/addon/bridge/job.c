#include "tools/node/addon/bridge/job.h"

#include <pthread.h>
#include <stdlib.h>

#include "protocol/count.h"
#include "tools/node/addon/bridge/environment.h"

/* The way back to one environment: the main thread's, or a worker's. */
struct loop {
	atomic_int references;
	size_t pending; /* the jobs that the pool has; only the loop's thread touches it */
	pthread_mutex_t lock;
	napi_threadsafe_function finished; /* under the lock; NULL after teardown */
};

static void
loop_release(struct loop *loop)
{
	if (--loop->references > 0)
		return;
	pthread_mutex_destroy(&loop->lock);
	free(loop);
}

static void
loop_end(napi_env env, void *data, void *hint)
{
	struct loop *loop = data;

	(void)env, (void)hint;
	pthread_mutex_lock(&loop->lock);
	loop->finished = NULL;
	pthread_mutex_unlock(&loop->lock);
	loop_release(loop);
}

static void
job_free(struct job *job)
{
	if (job->kind->makes != NULL && job->made != NULL)
		job->kind->makes->free(job->made);
	box_release(job->box);
	arena_free(&job->arena);
	if (job->loop != NULL)
		loop_release(job->loop);
	free(job);
}

static napi_value
answer_of(napi_env env, struct job *job)
{
	const struct job_kind *kind = job->kind;
	napi_value value = NULL, answer;

	if (kind->makes != NULL && job->made != NULL) {
		value = box_wrap(env, kind->makes, job->made, job->box);
		job->made = NULL;
	} else {
		value = kind->value != NULL ? kind->value(env, job) : js_null(env);
	}
	if (kind->value_only)
		return value;
	answer = js_object(env);
	js_set(env, answer, "outcome", js_outcome(env, &job->outcome));
	js_set(env, answer, "value", value);
	return answer;
}

static void
answer(napi_env env, struct job *job)
{
	napi_value value = answer_of(env, job);
	bool thrown = false;

	napi_is_exception_pending(env, &thrown);
	if (thrown)
		napi_get_and_clear_last_exception(env, &value);
	(thrown ? napi_reject_deferred : napi_resolve_deferred)(env, job->deferred, value);
}

/* Without an environment, it is being torn down. */
static void
settle(napi_env env, napi_value function, void *context, void *data)
{
	struct job *job = data;

	(void)function, (void)context;
	if (env != NULL) {
		answer(env, job);
		if (--job->loop->pending == 0)
			napi_unref_threadsafe_function(env, job->loop->finished);
	}
	job_free(job);
}

static void
work(struct task *task)
{
	struct job *job = (struct job *)task;
	struct loop *loop = job->loop;
	bool delivered;

	job->kind->work(job);
	loop->references++; /* once delivered, the job may be freed at any moment */
	pthread_mutex_lock(&loop->lock);
	delivered = loop->finished != NULL &&
	    napi_call_threadsafe_function(loop->finished, job, napi_tsfn_nonblocking) == napi_ok;
	pthread_mutex_unlock(&loop->lock);
	if (!delivered)
		job_free(job);
	loop_release(loop); /* NOLINT(clang-analyzer-unix.Malloc): it cannot follow the count */
}

bool
jobs_start(napi_env env)
{
	struct loop *loop = malloc(sizeof *loop);
	napi_value name = js_text(env, "mudguard");

	if (loop == NULL)
		return false;
	*loop = (struct loop){ .references = 1, .lock = PTHREAD_MUTEX_INITIALIZER };
	if (napi_create_threadsafe_function(env, NULL, NULL, name, 0, 1, loop, loop_end, NULL,
		settle, &loop->finished) != napi_ok) {
		loop_release(loop);
		return false;
	}
	environment_of(env)->loop = loop;
	return napi_unref_threadsafe_function(env, loop->finished) == napi_ok && pool_start();
}

static bool
read_arguments(napi_env env, struct job *job, const napi_value *at)
{
	const struct job_kind *kind = job->kind;

	if ((!kind->alone && (job->box = box_retain(box_of(env, *at++))) == NULL) ||
	    (job->input = arena_alloc(env, &job->arena, 1, kind->input_size)) == NULL)
		return false;
	for (size_t i = 0; i < MG_COUNT(kind->texts) && kind->texts[i] != NULL; i++)
		if (!read_text(
			env, &job->arena, at[i], kind->texts[i], (const char **)job->input + i))
			return false;
	return kind->fields == NULL || read_object(env, &job->arena, *at, kind->fields, job->input);
}

napi_value
job_run(napi_env env, const struct job_kind *kind, const napi_value *arguments)
{
	struct loop *loop = environment_of(env)->loop;
	struct job *job = calloc(1, sizeof *job);
	napi_value promise;

	if (job == NULL) {
		js_no_memory(env);
		return NULL;
	}
	job->kind = kind;
	if (!read_arguments(env, job, arguments) ||
	    napi_create_promise(env, &job->deferred, &promise) != napi_ok) {
		job_free(job);
		return NULL;
	}
	job->loop = loop;
	loop->references++;
	if (loop->pending++ == 0)
		napi_ref_threadsafe_function(env, loop->finished);
	pool_submit(&job->task, work);
	return promise;
}
