/* supervisor/store/remote/log.h: writing the log of a remote archive. Entries gather in one object
 * while the one before it is being stored, so requests grow with time and not with tenants.
 * Invariant: the store holds a prefix of what was added, in that order. So nothing has to wait for
 * an earlier entry: an intent is there before its commit, and a commit before its outcome.
 * An object is stored only if its number is free. A recovery takes the next number, so an object
 * that is stored also proves that no other node had taken over by then.
 * Ownership: the loop's. A NULL log is that of a node with no remote archive. */
#pragma once
#include "supervisor/base/offload.h"
#include "supervisor/base/settings.h"
#include "supervisor/store/remote/entry.h"

struct remote_log;

struct remote_log_uses {
	struct event_base *base;
	struct objects *objects;
	const struct settings *settings;
	struct object_head claim; /* the run's first object, which is stored */
	/* Another node has taken over, or an entry is lost. Nobody is called back from now on, and
	 * mgd must stop without answering anyone. */
	void (*stop)(void *arg, const char *event, const struct mg_error *);
	void *arg;
	void (*stored)(void *stored_arg, size_t bytes); /* after each object */
	void *stored_arg;
	bool (*before_put)(const struct object_head *, struct mg_error *); /* on a thread */
};

struct log_waiter {
	/* With an error, what it waited for may still be stored. */
	void (*done)(struct log_waiter *, const struct mg_error *);
	bool patient; /* it gets no error, and waits for as long as the store fails */

	/* log.c's own. */
	uint64_t number;
	STAILQ_ENTRY(log_waiter) link;
};

struct remote_log_figures {
	int64_t lag_ms; /* the age of the oldest entry that is not stored */
	bool failing;
	uint64_t objects, bytes; /* stored since the start */
};

struct remote_log *remote_log_open(const struct remote_log_uses *, struct mg_error *);
/* Stores what is left, if the store takes it soon, and then interrupts the store. */
void remote_log_close(struct remote_log *);

/* It is stored within a second, or once somebody waits. Does nothing to a NULL log. */
void remote_log_add(struct remote_log *, enum entry_kind, const void *, size_t);
/* Adds whole entries to one object, and tells where they lie. */
struct place remote_log_add_all(struct remote_log *, const struct mg_buffer *entries);
/* What is added from now on goes into the object with the returned number, or a later one. */
uint64_t remote_log_cut(struct remote_log *);
/* Later objects name this snapshot. */
void remote_log_note_snapshot(struct remote_log *, uint64_t number);
/* Stops mgd, for a lack of memory: only a new start can bring the archive up to date. */
void remote_log_give_up(struct remote_log *);

/* Calls back once all that was added is stored, along with an object that was begun after this
 * call. While the store fails, it calls back before it returns. */
void remote_log_await(struct remote_log *, struct log_waiter *);
/* Whether archive_lag lets what was added be acknowledged now. */
bool remote_log_may_lag(const struct remote_log *);
/* False while the store fails, and archive_lag is used up. True for a NULL log. */
bool remote_log_usable(const struct remote_log *, struct mg_error *);
/* False once too much waits for a store that fails. True for a NULL log. */
bool remote_log_has_room(const struct remote_log *);
struct remote_log_figures remote_log_figures(const struct remote_log *);
