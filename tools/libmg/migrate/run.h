/* tools/libmg/migrate/run.h: one run over a set of tenants.
 * One thread leads it, and starts a thread for each job; a job visits one tenant after another.
 * Ownership: a visit belongs to its job until it is finished, and is then only read. What several
 * threads change is under the lock. */
#pragma once
#include <bsd/sys/queue.h>
#include <pthread.h>
#include <stdatomic.h>

#include "tools/libmg/migrate/plan.h"

#define CODE_FAILED "MIGRATION_FAILED"

#define EPOCH_UNKNOWN (-1)

#define RESULTS(X) \
	X(RESULT_NOT_STARTED, "not_started") \
	X(RESULT_MIGRATED, "migrated") \
	X(RESULT_ADOPTED, "adopted") \
	X(RESULT_CURRENT, "current") \
	X(RESULT_BEHIND, "behind") \
	X(RESULT_AHEAD, "ahead") \
	X(RESULT_FAILED, "failed") \
	X(RESULT_CANCELLED, "cancelled") \
	X(RESULT_LEFT_OUT, "left_out")

#define AS_RESULT(id, name) id,
enum result {
	RESULTS(AS_RESULT) NRESULTS
};

/* What became of one tenant. */
struct visit {
	STAILQ_ENTRY(visit) link;
	char *tenant; /* NULL for the handle's own */
	bool named; /* asked for by name, so it is a failure if it is not there */
	int64_t request_limit; /* its max_request_size, or 0 until the server is asked */
	enum result result;
	const struct plan *plan; /* of its ledger as last read, or NULL */
	const char *from, *version;
	int64_t applied, elapsed_ms;
	int64_t epoch; /* of its last commit before the run changed it, or EPOCH_UNKNOWN */
	json_t *warnings; /* of a dry run: by what each says, its longest time; or NULL */
	struct mgc_backfill backfill; /* under the lock; it has a file while it is listed */
	LIST_ENTRY(visit) backfilling;
	struct mg_id_text schema; /* status: its key among the run's schemas */
	bool drifted;

	struct mgc_outcome *failure; /* why it failed, was cancelled or was left out; or NULL */
	const char *file;
	int line;
};

struct file_times {
	int64_t tenants, total_ns, longest_ns;
	const char *slowest;
};

struct event {
	struct mgc_migrate_event shown; /* first, so that a pointer to it is one to the event */
	STAILQ_ENTRY(event) link;
	bool answered;
	char *failure; /* of a CALL */
};

struct visitor;

struct mgc_migrate {
	struct mgc_db *db;
	enum mgc_migrate_action action;
	bool (*act)(struct visitor *); /* what a job does with a tenant */
	struct migration_set set;
	struct goal goal;
	const struct migration *to; /* or NULL */
	bool to_none; /* baseline, down: no migration counts as applied */
	const struct tool *from;
	json_t *patterns;
	int64_t timeout_ms, jobs, canary, max_failures;
	bool dry_run;
	int64_t started_ns;

	pthread_t leader;
	bool leading;
	atomic_bool cancelled;
	int event_fd; /* counts the events that were not yet taken */

	pthread_mutex_t lock;
	pthread_cond_t vacant; /* a job that waits may be able to start a tenant */
	pthread_cond_t changed; /* a CALL was answered, or never will be */
	STAILQ_HEAD(, visit) visits;
	LIST_HEAD(, visit) backfills;
	struct visit *next; /* the first that no job has taken */
	int64_t total, running, counts[NRESULTS];
	const char *stopped; /* why no further tenant is started, or NULL */
	bool abandoned; /* nobody will answer a CALL any more */
	json_t *plans; /* by state, the address of each as an integer */
	const struct plan *usual; /* the plan that the last tenant started from */
	json_t *schemas; /* by hash */
	struct file_times *times; /* for each migration */
	STAILQ_HEAD(, event) events;
	struct event *untaken, done;
	struct mgc_outcome outcome;
};

static inline bool
run_applies(const struct mgc_migrate *run)
{
	return run->action == MGC_MIGRATE_UP || run->action == MGC_MIGRATE_DOWN;
}

/* batch.c: the leader's work. Returns false, with the run's outcome set, if it touched no tenant.
 */
bool batch_run(struct mgc_migrate *);
/* Starts no further tenant. The first reason stands. */
void batch_stop(struct mgc_migrate *, const char *reason);

/* event.c. The first is called under the lock. */
void event_tenant(struct mgc_migrate *, const struct visit *);
/* Shows how far the visit's backfill has got, by the server's answer; or with NULL, that it has
 * none. */
void event_backfill(struct mgc_migrate *, struct visit *, const char *file, const json_t *progress);
/* Has the caller run a migration given in code, on the server's range if it is a backfill. Returns
 * false, with the cause, if that failed. */
bool event_call(struct mgc_migrate *, const struct visit *, const struct migration *,
    const json_t *range, struct mgc_db *session, struct mgc_outcome *);
/* Takes the report, which may be NULL. */
void event_done(struct mgc_migrate *, char *report);
void events_free(struct mgc_migrate *);

/* report.c: new references; NULL without memory. */
json_t *report_visit(const struct mgc_migrate *, const struct visit *);
json_t *report_run(struct mgc_migrate *);
/* Keeps a warning of the server's for the report. The line may be 0. */
void report_warning(struct visit *, const char *file, int line, const json_t *warning);
/* Adds the tenant to the "tenants" of the group of that key. A new group is made of the members,
 * and is added to the list. Takes the members. */
void report_group(
    json_t *list, json_t *groups, const char *key, json_t *members, const struct visit *);

static inline struct plan *
plan_at(const json_t *address)
{
	return (struct plan *)(intptr_t)json_integer_value(address); /* NOLINT(*-no-int-to-ptr) */
}

static inline bool
pattern_is_glob(const char *pattern)
{
	return strpbrk(pattern, "*?[") != NULL;
}
