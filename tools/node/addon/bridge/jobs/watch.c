#include "tools/node/addon/bridge/jobs/watch.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <uv.h>

#define PATIENCE_MS 10

/* libuv takes six system calls to watch a descriptor once, so it watches a set of our own. */
struct watch {
	napi_env env;
	watch_fn *woken;
	void *arg;
	int set, fd;
	uv_poll_t readable;
	uv_timer_t late;
	uv_idle_t next_round;
	int open_handles;
	napi_async_cleanup_hook_handle cleanup;
};

void
watch_stop(struct watch *watch)
{
	if (watch->fd != -1)
		epoll_ctl(watch->set, EPOLL_CTL_DEL, watch->fd, NULL);
	watch->fd = -1;
	uv_timer_stop(&watch->late);
	uv_idle_stop(&watch->next_round);
}

static void
wake(struct watch *watch)
{
	watch_stop(watch);
	watch->woken(watch->env, watch->arg);
}

static void
on_readable(uv_poll_t *handle, int status, int events)
{
	struct watch *watch = handle->data;

	(void)status, (void)events;
	if (watch->fd != -1)
		wake(watch);
}

static void
on_late(uv_timer_t *handle)
{
	wake(handle->data);
}

static void
on_next_round(uv_idle_t *handle)
{
	wake(handle->data);
}

void
watch_start(struct watch *watch, int fd)
{
	if (fd != -1 &&
	    epoll_ctl(watch->set, EPOLL_CTL_ADD, fd, &(struct epoll_event){ .events = EPOLLIN }) ==
		0) {
		watch->fd = fd;
		uv_timer_start(&watch->late, on_late, PATIENCE_MS, 0);
	} else {
		uv_idle_start(&watch->next_round, on_next_round);
	}
}

static void
on_closed(uv_handle_t *handle)
{
	struct watch *watch = handle->data;

	if (--watch->open_handles > 0)
		return;
	napi_remove_async_cleanup_hook(watch->cleanup);
	close(watch->set);
	free(watch);
}

static void
close_handle(struct watch *watch, void *handle)
{
	watch->open_handles++;
	uv_close(handle, on_closed);
}

static void
end(napi_async_cleanup_hook_handle cleanup, void *arg)
{
	struct watch *watch = arg;

	(void)cleanup;
	watch->env = NULL;
	wake(watch);
	close_handle(watch, &watch->readable);
	close_handle(watch, &watch->late);
	close_handle(watch, &watch->next_round);
}

struct watch *
watch_new(napi_env env, watch_fn *woken, void *arg)
{
	struct watch *watch = malloc(sizeof *watch);
	uv_loop_t *loop;

	if (watch == NULL)
		return NULL;
	*watch = (struct watch){ .env = env,
		.woken = woken,
		.arg = arg,
		.set = epoll_create1(EPOLL_CLOEXEC),
		.fd = -1 };
	if (watch->set == -1 || napi_get_uv_event_loop(env, &loop) != napi_ok ||
	    uv_poll_init(loop, &watch->readable, watch->set) != 0) {
		if (watch->set != -1)
			close(watch->set);
		free(watch);
		return NULL;
	}
	uv_timer_init(loop, &watch->late);
	uv_idle_init(loop, &watch->next_round);
	watch->readable.data = watch->late.data = watch->next_round.data = watch;
	uv_poll_start(&watch->readable, UV_READABLE, on_readable);
	uv_unref((uv_handle_t *)&watch->readable);
	napi_add_async_cleanup_hook(env, end, watch, &watch->cleanup);
	return watch;
}
