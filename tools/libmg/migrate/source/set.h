/* tools/libmg/migrate/source/set.h: the migrations of one run, read, checked and in order.
 * Ownership: a set owns all that it points to. Once loaded it never changes, so threads share it.
 */
#pragma once
#include <jansson.h>

#include "protocol/api/error.h"
#include "protocol/api/id.h"
#include "protocol/text/buffer.h"
#include "tools/libmg/mg.h"

enum layout {
	LAYOUT_NUMBERED, /* goose, dbmate, golang-migrate, Drizzle and most others, and lists in
	                    code */
	LAYOUT_FLYWAY,
	LAYOUT_PRISMA,
	LAYOUT_DIESEL,
};

/* Whose section markers a file has. */
enum dialect {
	DIALECT_PLAIN,
	DIALECT_GOOSE,
	DIALECT_DBMATE,
	DIALECT_SQL_MIGRATE,
};

struct statement {
	json_t *sql; /* NULL if it is not sent: the file's own BEGIN, a pragma with no effect */
	json_t *batch_table; /* from "-- mg:batch", without quotes; or NULL */
	struct mg_id checksum; /* of the statements up to and including this one */
	int64_t timeout_ms; /* 0 for the run's default */
	int line;
	int atomic_section; /* the dbmate section, from 1, whose statements commit together; or 0 */
	bool commits; /* in a file without a transaction: progress is recorded after it */
	bool setting; /* it changes only the connection, so a resumed file runs it again */
};

struct migration {
	char *version; /* canonical; NULL for a repeatable migration */
	char *name; /* its path inside the directory */
	enum dialect dialect;
	struct statement *statements;
	size_t count;
	struct mg_id checksum;
	/* What undoes it, once set_read_down() has read that: a migration of the same version,
	 * named after the file that holds it. It may have no statements. */
	struct migration *down;
	int64_t drizzle_time; /* its "when" in Drizzle's journal, or 0 */
	char *batch_table; /* of one in code that runs in batches; or NULL */
	size_t index; /* in the caller's list */
	bool undoes; /* it is another's "down" */
	bool in_code; /* the caller runs it */
	bool checkpoint; /* Atlas: an empty tenant runs it in place of all before it; others skip it
	                  */
	bool no_transaction;
	bool allow_broken;
	bool double_quoted_strings;
	bool placeholders; /* Flyway's ${name} is replaced in it */
};

struct migration_set {
	enum layout layout;
	struct migration *all; /* the versioned ones in order, then the repeatable ones by name */
	json_t *positions; /* in "all", by version */
	size_t count, versioned, capacity;
	json_t *undo_files; /* the names of down files beside the others, by version */
	bool journaled; /* Drizzle's journal lists them */
	/* Set if a placeholder has no value. Such a set can be compared with a ledger, not run. */
	struct mg_error unset;
};

/* The set starts zeroed, and must be freed also after a failure. */
bool set_load(struct migration_set *, const struct mgc_migrate_options *, struct mg_error *);
void set_free(struct migration_set *);
/* Part of loading, for a run that goes back: sets a versioned migration's "down". Fails, naming the
 * file, if it has no down section or file, or if that cannot run. Until then a down section need
 * not be SQL. A placeholder without a value sets "unset". */
bool set_read_down(struct migration_set *, struct migration *, const struct mgc_migrate_options *,
    struct mg_error *);

/* For the readers. Copies both texts. The migration moves when the next one is added. */
struct migration *set_add(
    struct migration_set *, const char *version, const char *name, struct mg_error *);
/* Sorts, and refuses equal versions, unless the files may share a number: then each of those gets
 * a version with its name in it. */
bool set_order(struct migration_set *, bool may_share, struct mg_error *);
/* Call it whenever the order has changed. */
bool set_index(struct migration_set *, struct mg_error *);

/* Orders two canonical versions. */
int set_compare(const struct migration_set *, const char *, const char *);
/* By the version and the name in a ledger's row, either of which may be NULL; or NULL. */
const struct migration *set_find(
    const struct migration_set *, const char *version, const char *name);
/* By a version as a person or another tool spells it, or by name; or NULL. */
const struct migration *set_resolve(const struct migration_set *, const char *);

/* The checksum of a migration's first statements. */
struct mg_id migration_checksum(const struct migration *, size_t statements);
