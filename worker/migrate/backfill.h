/* worker/migrate/backfill.h: the ranges of one table's rowids that a backfill works through.
 * Invariant: the ranges follow each other without a gap, from the least rowid that the table had at
 * the start to the greatest. The position is read and written in the transaction of its ranges. */
#pragma once
#include "worker/migrate/ledger.h"

enum backfill_kind {
	BACKFILL_SQL,
	BACKFILL_CODE,
};

struct range {
	json_int_t first, last, rows;
	json_int_t picked_ns; /* 0 unless the range is being worked on */
};

struct backfill {
	json_t *position; /* as the ledger had it; NULL until it is there */
	const char *table; /* borrowed */
	enum backfill_kind kind;
	json_int_t start, next, end; /* rowids */
	json_int_t rows; /* in the ranges that are done */
	struct range range;
	json_int_t size; /* of the next range, in rows */
	json_int_t last_size, took_ns; /* of the range before it */
	int finished;
	/* These last for one transaction. */
	bool dense; /* the range before changed a row for most of its rowids */
	bool in_place; /* the statement neither adds rows to the table nor changes their rowids */
	int64_t changes; /* SQLite's total when the range was picked */
	int movable; /* the table has no INTEGER PRIMARY KEY, so VACUUM may renumber its rows */
};

/* Reads the position in the ledger, if there is one. The backfill starts zeroed. */
bool backfill_load(struct worker *, const struct ledger *, struct backfill *);
/* Starts on the table, or checks that it is the one of the loaded position. */
bool backfill_open(struct worker *, struct backfill *, const char *table, enum backfill_kind);
/* Spares the watch if this statement, which has been planned under the authorizer, needs none.
 * Fails if it reads the table but not its rowid, and so cannot be keeping to a range. */
bool backfill_study(struct worker *, struct backfill *, const char *sql);
/* Sets the range, and watches for rows that are put in the way of later ones. */
bool backfill_pick(struct worker *, struct backfill *);
/* The range is done: moves past it, and sizes the next by the time that it took. */
bool backfill_advance(struct worker *, struct backfill *);
/* Ends the watch of a range that failed. */
void backfill_unwatch(struct worker *);
/* For the ledger; the caller frees it. NULL without memory. */
char *backfill_position(const struct backfill *);
/* How much of the span of rowids is done, from 0 to 1. */
double backfill_share(const struct backfill *);
void backfill_free(struct backfill *);

/* Holding the turn: fails if a VACUUM could make a backfill skip or repeat rows. */
bool backfill_allows_vacuum(struct worker *);
