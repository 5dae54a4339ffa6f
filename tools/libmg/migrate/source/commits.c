#include "tools/libmg/migrate/source/commits.h"

#include "protocol/text/pragma.h"
#include "tools/libmg/migrate/source/script.h"

enum role {
	ROLE_PLAIN,
	ROLE_BEGIN,
	ROLE_COMMIT,
	ROLE_ROLLBACK,
	ROLE_SAVEPOINT,
	ROLE_RELEASE,
	ROLE_VACUUM,
	ROLE_SETTING,
	ROLE_NO_EFFECT,
	ROLE_OTHER_JOURNAL,
};

/* The server decides these for every connection. None changes what a migration's SQL means, except
 * foreign_keys, which is off for the whole file. */
static const char *const server_pragmas[] = { "FOREIGN_KEYS", "SYNCHRONOUS", "BUSY_TIMEOUT",
	"CACHE_SIZE", "TEMP_STORE", "MMAP_SIZE", "WAL_AUTOCHECKPOINT", "WAL_CHECKPOINT",
	"JOURNAL_SIZE_LIMIT", "PAGE_SIZE", "AUTO_VACUUM", "ENCODING", "LOCKING_MODE", "CACHE_SPILL",
	"THREADS", NULL };
static const char *const setting_pragmas[] = { "LEGACY_ALTER_TABLE", "RECURSIVE_TRIGGERS",
	"CASE_SENSITIVE_LIKE", "IGNORE_CHECK_CONSTRAINTS", NULL };

/* A file's own transaction: from BEGIN to COMMIT, or from a savepoint to its release. */
struct block {
	int line; /* 0 outside one */
	struct mg_token savepoint;
	int depth; /* of savepoints with that name */
};

/* A pragma that lacks its semicolon must not take the next statement away with it. */
static enum role
pragma_role(struct mg_lexer lexer)
{
	struct mg_pragma pragma;

	if (!mg_pragma_read(lexer, &pragma))
		return ROLE_PLAIN;
	if (mg_token_is(pragma.name, "JOURNAL_MODE"))
		return pragma.value.kind == MG_TOKEN_END || mg_token_is(pragma.value, "WAL")
		    ? ROLE_NO_EFFECT
		    : ROLE_OTHER_JOURNAL;
	if (mg_token_in(pragma.name, server_pragmas))
		return ROLE_NO_EFFECT;
	return mg_token_in(pragma.name, setting_pragmas) ? ROLE_SETTING : ROLE_PLAIN;
}

/* Whether nothing but these words is left. Anything else is for SQLite to refuse: a BEGIN that
 * lacks its semicolon must not take the next statement away with it. */
static bool
only_transaction_words(struct mg_lexer *lexer)
{
	static const char *const words[] = { "DEFERRED", "IMMEDIATE", "EXCLUSIVE", "TRANSACTION",
		NULL };
	struct mg_token token;

	while (mg_token_in(token = mg_lexer_next(lexer), words))
		continue;
	return token.kind == MG_TOKEN_END;
}

static enum role
role_of(const struct statement *statement, struct mg_token *savepoint)
{
	const char *sql = json_string_value(statement->sql);
	struct mg_lexer lexer = { sql, sql + json_string_length(statement->sql) };
	struct mg_token first = mg_lexer_next(&lexer);

	if (mg_token_is(first, "BEGIN"))
		return only_transaction_words(&lexer) ? ROLE_BEGIN : ROLE_PLAIN;
	if (mg_token_is(first, "COMMIT") || mg_token_is(first, "END"))
		return only_transaction_words(&lexer) ? ROLE_COMMIT : ROLE_PLAIN;
	if (mg_token_is(first, "ROLLBACK"))
		return only_transaction_words(&lexer) ? ROLE_ROLLBACK : ROLE_PLAIN;
	if (mg_token_is(first, "SAVEPOINT") || mg_token_is(first, "RELEASE")) {
		if (mg_token_is(*savepoint = mg_lexer_next(&lexer), "SAVEPOINT"))
			*savepoint = mg_lexer_next(&lexer);
		*savepoint = mg_token_unquoted(*savepoint);
		return mg_token_is(first, "RELEASE") ? ROLE_RELEASE : ROLE_SAVEPOINT;
	}
	if (mg_token_is(first, "VACUUM"))
		return ROLE_VACUUM;
	return mg_token_is(first, "PRAGMA") ? pragma_role(lexer) : ROLE_PLAIN;
}

static void
follow_block(struct block *block, enum role role, struct mg_token savepoint, int line)
{
	bool same_name = block->depth > 0 && savepoint.length == block->savepoint.length &&
	    savepoint.length > 0 &&
	    strncasecmp(savepoint.text, block->savepoint.text, savepoint.length) == 0;

	if (block->line == 0 && (role == ROLE_BEGIN || role == ROLE_SAVEPOINT))
		*block = (struct block){ line, savepoint, role == ROLE_SAVEPOINT };
	else if (role == ROLE_SAVEPOINT && same_name)
		block->depth++;
	else if (role == ROLE_COMMIT || (role == ROLE_RELEASE && same_name && --block->depth == 0))
		*block = (struct block){ 0 };
}

static const char *
objection(const struct migration *migration, const struct statement *statement, enum role role,
    const struct block *block)
{
	if (role == ROLE_ROLLBACK)
		return "a migration cannot roll itself back; use a savepoint, or let a statement fail";
	if (role == ROLE_OTHER_JOURNAL)
		return "a tenant's journal_mode is always WAL; remove this pragma";
	if (role == ROLE_VACUUM && (!migration->no_transaction || statement->atomic_section != 0))
		return "VACUUM cannot run in a transaction; add the line \"-- mg:no-transaction\" to "
		       "this file";
	if (role == ROLE_VACUUM && block->line != 0)
		return "VACUUM cannot run in a transaction; move it after the COMMIT";
	if (statement->batch_table != NULL && block->line != 0)
		return "a backfill commits as it goes; move it after the COMMIT";
	return NULL;
}

bool
commits_place(struct migration *migration, struct mg_error *error)
{
	struct statement *last_sent = NULL;
	struct block block = { 0 };
	int64_t carried_ms = 0;

	for (size_t i = 0; i < migration->count; i++) {
		struct statement *statement = &migration->statements[i];
		struct mg_token savepoint = { 0 };
		enum role role = role_of(statement, &savepoint);
		const char *why = objection(migration, statement, role, &block);
		bool in_section = statement->atomic_section != 0 && i + 1 < migration->count &&
		    statement[1].atomic_section == statement->atomic_section;

		if (why != NULL)
			return script_refuse(error, migration->name, statement->line, "%s", why);
		follow_block(&block, role, savepoint, statement->line);
		statement->setting = role == ROLE_SETTING;
		if (statement->timeout_ms == 0)
			statement->timeout_ms = carried_ms;
		carried_ms = 0;
		if (role == ROLE_BEGIN || role == ROLE_COMMIT || role == ROLE_NO_EFFECT) {
			carried_ms = statement->timeout_ms;
			json_decref(statement->sql);
			statement->sql = NULL;
		} else {
			last_sent = statement;
		}
		if (migration->no_transaction && last_sent != NULL && block.line == 0 &&
		    !in_section)
			last_sent->commits = true;
	}
	return !migration->no_transaction || block.line == 0 ||
	    script_refuse(
		error, migration->name, block.line, "this transaction is never committed");
}
