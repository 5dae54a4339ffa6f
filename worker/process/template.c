#include "worker/process/template.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "protocol/system/fault.h"
#include "shm/clock.h"
#include "worker/db/connection.h"
#include "worker/db/inherit.h"
#include "worker/db/sql.h"
#include "worker/process/heap.h"
#include "worker/process/spawn.h"

/* mgd knows of the changes that callers make. For any other, one worker looks in each such time. */
#define CHECK_NS MG_NS_PER_S

static int64_t parsed_version, checked_ns;
static bool check_due, analyzed;

static void
tell(const struct worker *worker, const struct mg_message *message)
{
	if (!mg_message_send(worker->socket, message, NULL, 0))
		_exit(EXIT_FAILURE);
}

/* That only saves time: SQLite notices a changed schema by itself. */
static void
report_stale(const struct worker *worker)
{
	tell(worker, &(struct mg_message){ .type = MG_MSG_STALE });
}

void
template_note_analysis(void)
{
	analyzed = true;
}

void
template_note_commit(const struct worker *worker)
{
	if (analyzed)
		report_stale(worker);
	analyzed = false;
}

/* It writes only on a change, since each write after a fork copies a page. */
static void
plan_check(void)
{
	int64_t now_ns = mg_now_ns();
	bool due = now_ns - checked_ns >= CHECK_NS;

	if (due)
		checked_ns = now_ns;
	if (due != check_due)
		check_due = due;
}

static bool
read_version(struct worker *worker, int64_t *out)
{
	return sql_integer(worker, "PRAGMA schema_version", out);
}

bool
template_file_is_lost(const struct worker *worker)
{
	sqlite3_file *file = worker->disk.database;
	sqlite3_int64 size;
	int lost = false;

	sqlite3_file_control(worker->db, "main", SQLITE_FCNTL_HAS_MOVED, &lost);
	lost |= file->pMethods->xFileSize(file, &size) == SQLITE_OK && size == 0;
	if (lost)
		report_stale(worker);
	return lost;
}

static void
check(struct worker *worker)
{
	int64_t version;

	if (!template_file_is_lost(worker)) {
		if (!read_version(worker, &version) || version == parsed_version)
			return;
		report_stale(worker);
	}
	connection_close(worker);
}

void
template_serve(struct worker *worker)
{
	struct mg_message ready = { .type = MG_MSG_READY };

	inherit_watch();
	/* In this order, a change in between makes it look stale, and never fresh. */
	if (!connection_open(worker) || worker->outdated ||
	    !read_version(worker, &parsed_version) || !sql_refresh_schema(worker) ||
	    mg_fault("template") || !inherit_prepare(worker->db))
		_exit(EXIT_FAILURE);
	ready.want_heap.bytes = heap_settle(worker);
	munmap(worker->block, sizeof *worker->block);
	checked_ns = mg_now_ns();
	tell(worker, &ready);
	spawn_children(worker, plan_check);
}

void
template_claim(struct worker *worker)
{
	mg_fault("before-inherit");
	if (!inherit_claim())
		connection_close(worker);
	else if (check_due)
		check(worker);
}
