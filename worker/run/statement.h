/* worker/run/statement.h: one statement of a tenant's SQL, planned under the authorizer and run by
 * the rules for transactions. A script is run like this:
 *
 *	struct source source = source_open(text, length);
 *	while (ok && source_more(&source)) {
 *		job_start_statement(worker, index++);
 *		ok = statement_prepare(worker, &source, &statement) &&
 *		    statement_run(worker, &statement, NULL);
 *		statement_close(&statement);
 *	}
 */
#pragma once
#include "protocol/text/lexer.h"
#include "worker/encode/encode.h"
#include "worker/worker.h"

/* SQL text that is being worked through. A NUL must follow it, and none may be in it. */
struct source {
	const char *text; /* errors give their line and column from here */
	struct mg_lexer rest;
};

enum statement_kind {
	STATEMENT_PLAIN,
	STATEMENT_BEGIN,
	STATEMENT_COMMIT,
	STATEMENT_ROLLBACK,
	STATEMENT_SAVEPOINT,
	STATEMENT_RELEASE,
	STATEMENT_ROLLBACK_TO,
	STATEMENT_VACUUM,
	STATEMENT_PRAGMA,
};

/* What planning showed. None of it depends on who is asking. */
struct statement_facts {
	enum statement_kind kind;
	bool writes; /* anything, temp included */
	bool writes_main; /* the tenant's file */
	bool writes_temp;
	bool counts_rows; /* INSERT, UPDATE or DELETE */
	bool changes_schema;
	bool begins_read_only;
};

/* What planning showed of a DROP TABLE. */
struct statement_drop {
	char *table; /* NULL for any other statement, or if there is no such table */
	bool temp;
	bool is_virtual; /* its module drops its shadow tables, of which planning shows nothing */
	bool reaches_others; /* the actions of foreign keys could write to another table */
	bool fires_triggers; /* and some of those writes are a trigger's */
};

struct statement {
	sqlite3_stmt *handle;
	struct statement_facts facts;
	const char *origin; /* of its source; NULL to give errors no position */
	const char *text; /* from its first word to its semicolon */
	size_t length;
	struct mg_token keyword;
	char *savepoint; /* the name that it gives */
	struct statement_drop drop;
	bool cached;
};

/* What becomes of a statement's rows. */
struct statement_output {
	struct encoder *encoder; /* NULL drops the rows */
	/* Of its request: the encoder is finished before any commit, which is then final. */
	bool last;
	bool unfinished; /* even so it is not: what follows the rows depends on the commit */
};

static inline struct source
source_open(const char *text, size_t length)
{
	return (struct source){ text, { text, text + length } };
}

/* Whether another statement follows. */
static inline bool
source_more(struct source *source)
{
	return mg_lexer_seek_statement(&source->rest);
}

/* Plans the next statement, which must exist, and moves past it. A pragma that changes a setting
 * acts here, as it does in SQLite, unless worker->guard.dry is set. */
bool statement_prepare(struct worker *, struct source *, struct statement *out);
/* Runs it to its end. Outside a transaction a write takes the turn and commits. The output may be
 * NULL. After a failure, worker->transaction.owner tells whether a transaction is still open. */
bool statement_run(struct worker *, struct statement *, const struct statement_output *);
/* Sets the error for a write in a read-only job, and returns false. */
bool statement_refuse_write(struct worker *);
/* Also after statement_prepare() has failed. */
void statement_close(struct statement *);
