/* protocol/ipc/space.h: how a worker gets disk space. It writes only what mgd has leased to it, so
 * workers that race cannot overshoot their tenant's account. A lease comes with RUN and GRANT, and
 * is enough for an ordinary job. WANT_SPACE asks for another, and each replaces the one before.
 * supervisor/engine/budget/disk.h has the rules. */
#pragma once
#include <stdint.h>

#include "protocol/api/error.h"

enum mg_space_kind {
	MG_SPACE_DATA, /* new pages of the database */
	MG_SPACE_REWRITE, /* what a delete needs: WAL for old pages, statement journals, receipts */
	MG_SPACE_READ, /* what a read needs: sorts and results */
	MG_SPACE_COPY, /* temporary tables, backups, uploads */
	MG_NSPACE_KINDS
};

struct mg_lease {
	int64_t bytes;
	uint32_t kinds; /* a bit for each that it may be spent on; none in a refusal */
	int64_t held; /* by the tenant, for the words of a refusal */
};

struct mg_want_space {
	int64_t bytes; /* 0 only to report, which gets no answer */
	uint32_t kind;
};

struct mg_database_size {
	int64_t file, wal;
	int64_t owed; /* what a checkpoint will add to the file */
};

/* It comes with each of a worker's messages. */
struct mg_space_report {
	int64_t unspent; /* of its lease */
	int64_t temporary; /* its own files, but for a result that it hands over */
	struct mg_database_size database;
	bool measured; /* database is set */
};

/* What mgd has on its books for one worker, result or upload. */
struct mg_space_claim {
	int64_t leased, held;
};

/* Sets the error for space that was refused, and returns false. */
bool mg_space_refuse(struct mg_error *, enum mg_space_kind, int64_t held, int64_t min_free_space);
