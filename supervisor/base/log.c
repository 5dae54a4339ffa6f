#include "supervisor/base/log.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "protocol/text/text.h"
#include "shm/clock.h"

#define MAX_DETAILS 2048
#define MAX_BACKLOG (1 << 20)
#define STOP_WAIT_S 1

/* Standard error is one per process, and so is this. */
static struct {
	pthread_mutex_t lock;
	pthread_cond_t wake;
	pthread_t thread;
	struct mg_buffer backlog;
	unsigned long dropped;
	bool threaded;
} out = { .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER };

static void
flush(struct mg_buffer *lines)
{
	fwrite(lines->data, 1, lines->length, stderr);
	mg_buffer_free(lines);
}

static void
add_line(const char *event, const char *details)
{
	int64_t now_ms = mg_unix_ms();
	time_t seconds = now_ms / 1000;
	char stamp[32];
	struct tm utc;

	strftime(stamp, sizeof stamp, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
	mg_buffer_printf(&out.backlog, "%s.%03dZ %s ", stamp, (int)(now_ms % 1000), event);
	mg_text_escape(&out.backlog, details, strlen(details));
	mg_buffer_puts(&out.backlog, "\n");
}

static void *
writer(void *unused)
{
	pthread_mutex_lock(&out.lock);
	while (out.threaded || out.backlog.length > 0) {
		struct mg_buffer lines = out.backlog;

		if (lines.length == 0) {
			mg_buffer_free(&out.backlog);
			pthread_cond_wait(&out.wake, &out.lock);
			continue;
		}
		out.backlog = (struct mg_buffer){ 0 };
		if (out.dropped > 0) {
			char count[32];

			snprintf(count, sizeof count, "lines=%lu", out.dropped);
			add_line("log-dropped", count);
			out.dropped = 0;
		}
		pthread_mutex_unlock(&out.lock);
		flush(&lines);
		pthread_mutex_lock(&out.lock);
	}
	pthread_mutex_unlock(&out.lock);
	return unused;
}

void
log_start(void)
{
	pthread_mutex_lock(&out.lock);
	out.threaded = pthread_create(&out.thread, NULL, writer, NULL) == 0;
	pthread_mutex_unlock(&out.lock);
}

void
log_stop(void)
{
	struct timespec limit = { .tv_sec = time(NULL) + 1 + STOP_WAIT_S };
	bool threaded;

	pthread_mutex_lock(&out.lock);
	threaded = out.threaded;
	out.threaded = false;
	pthread_cond_signal(&out.wake);
	pthread_mutex_unlock(&out.lock);
	if (threaded)
		pthread_timedjoin_np(out.thread, NULL, &limit);
}

void
log_event(const char *event, const char *format, ...)
{
	char details[MAX_DETAILS];
	int cause = errno;
	va_list args;

	va_start(args, format);
	vsnprintf(details, sizeof details, format, args);
	va_end(args);
	pthread_mutex_lock(&out.lock);
	if (out.backlog.length < MAX_BACKLOG)
		add_line(event, details);
	else
		out.dropped++;
	if (out.threaded)
		pthread_cond_signal(&out.wake);
	else if (out.backlog.length > 0)
		flush(&out.backlog);
	pthread_mutex_unlock(&out.lock);
	errno = cause;
}
