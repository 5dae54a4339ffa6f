/* worker/scope/private.h: what the files of this folder share. */
#pragma once
#include "worker/scope/scope.h"

/* A rule, or one that follows from it because of a rename or a copy. */
struct term {
	bool allows;
	bool follows; /* from a rule, and is none itself */
	bool copied; /* its table has never had a denied name, so it leaves with the table */
	char *table, *column; /* the second is NULL for the whole table */
	size_t origin; /* the position of the rule that it follows from, or its own */
};

enum object_kind {
	OBJECT_TABLE,
	OBJECT_VIRTUAL,
	OBJECT_VIEW,
	OBJECT_INDEX,
	OBJECT_TRIGGER,
};

enum verdict {
	UNJUDGED,
	CLOSED,
	PARTLY_OPEN, /* a table with denied columns, or an index that depends on one */
	OPEN, /* for a view, as far as what it reads is */
};

struct column {
	char *name;
	bool denied, generated, stored, integer;
	bool hidden; /* one that a virtual table adds to those that it was given */
	int key; /* its place in the primary key, from 1; or 0 */
};

/* A row of sqlite_schema. */
struct object {
	enum object_kind kind;
	char *name, *table, *sql; /* in one allocation; the last is empty for an automatic index */
	int64_t root;
	enum verdict verdict;
	char *cause; /* if it is closed for more than being denied: why, and what to do */
	struct mg_buffer columns; /* of a table that is partly open */
	struct mg_buffer fields; /* for each field of its records, the denied column; or NULL */
	int hidden; /* see mg_sqlite_hide_index() */
};

struct scope {
	char *rules;
	int64_t since_ms;
	sqlite3_stmt *pin; /* it holds the snapshot that the checked statement will read */
	struct mg_buffer *uses; /* while a statement is checked, where the authorizer notes them */

	/* These are of one version of the schema and the lineage. */
	bool loaded;
	int64_t version;
	int64_t steps; /* of the lineage, as counted at this version of the data */
	unsigned data_version;
	struct mg_buffer terms, objects; /* the second by name */
};

/* What stands before the name of a temporary table. No tenant's name can start so. */
#define TEMPORARY "sqlite_temp."

/* A table, and a list of names that each end with a NUL. */
struct columns_of {
	struct mg_buffer table, columns;
};

/* What a statement reads, and where it puts that. */
struct copies {
	struct columns_of target;
	struct mg_buffer sources; /* an array of the same */
	struct mg_buffer
	    views; /* the names of those that it reads through, and of its WITH tables */
	bool inserts;
	bool reads_compound; /* through one of the views */
	bool only_values; /* what merely picks the rows does not count */
};

/* Goes through a buffer that holds an array. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares the item */
#define EACH(type, item, buffer) \
	for (type *item = (type *)(buffer)->data; \
	     item != NULL && (char *)item < (buffer)->data + (buffer)->length; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool
same_name(const char *name, const char *other)
{
	return name != NULL && other != NULL && sqlite3_stricmp(name, other) == 0;
}

static inline bool
is_temporary(const char *table)
{
	return strncmp(table, TEMPORARY, strlen(TEMPORARY)) == 0;
}

static inline const char *
database_of(const char *table)
{
	return is_temporary(table) ? "temp" : "main";
}

static inline const char *
bare_name(const char *table)
{
	return is_temporary(table) ? table + strlen(TEMPORARY) : table;
}

static inline bool
same_table(const char *table, const char *database, const char *name)
{
	return same_name(database_of(table), database) && same_name(bare_name(table), name);
}

/* terms.c */
bool terms_load(struct worker *);
void terms_free(struct scope *);

/* objects.c: the schema, and what the terms make of it. */
bool objects_load(struct worker *);
/* Judges the table of that name, if there is one, and its indexes. */
bool objects_judge_indexes(struct worker *, const char *table);
/* Has the planner leave out each index that is partly open. */
void objects_hide_indexes(struct worker *);
void objects_free(struct worker *);
/* Anything but a trigger; or NULL. */
struct object *object_named(const struct scope *, const char *name);
struct object *object_at(const struct scope *, int64_t root);
/* Sets its verdict, unless it has one. */
bool object_judge(struct worker *, struct object *);
/* Sets the verdict and the cause. */
bool object_close(struct worker *, struct object *, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The virtual table whose shadow table has such a name; or NULL. */
struct object *object_owner(const struct scope *, const struct object *);
/* Set the error, and return false. The column is NULL for a closed object. */
bool object_refuse(struct worker *, const struct object *, const char *column, const char *within);
bool object_refuse_delete(struct worker *, const struct object *table);
#define scope_refuse(worker, ...) \
	mg_fail(&(worker)->error, MG_NOT_AUTHORIZED, "not authorized: " __VA_ARGS__)

/* columns.c */
bool columns_load(struct worker *, const struct object *, struct mg_buffer *out);
void columns_free(struct mg_buffer *);
/* For a table that has terms for columns, and for an index of one that is partly open. */
bool columns_judge_table(struct worker *, struct object *, bool allowed);
bool columns_judge_index(struct worker *, struct object *, const struct object *table);
struct column *column_named(const struct object *, const char *name);
/* The denied column that the token could name, or any token of the text; or NULL. */
const struct column *column_denied(const struct object *, struct mg_token);
const struct column *column_denied_in(const struct object *, struct mg_lexer);
/* Calls see() with each column that the expression of a generated one names. */
void columns_each_base(
    const struct object *, const struct column *, void (*see)(void *, const char *), void *);

/* text.c */
bool token_names(struct mg_token, const char *name);
bool text_mentions(struct mg_lexer, const char *name);
/* Whether the text, which may start in a list of results, has a * that stands for columns. */
bool text_has_star(struct mg_lexer);
/* Each moves past the first such word or symbol that is outside any further parentheses. */
bool text_seek_word(struct mg_lexer *, const char *word);
void text_skip_to(struct mg_lexer *, const char *symbols);
/* After INTO, moves past the table; and into the list of its columns, if there is one. */
bool text_seek_inserted(struct mg_lexer *);

/* copies.c: records what each generated column among those that are read comes from. */
bool copies_note_generated(
    struct worker *, const struct columns_of *read, const struct columns_of *target);
/* flow.c: records which values go to which columns. The first goes by the text alone. */
bool flow_is_possible(struct mg_lexer statement);
bool flow_note(struct worker *, const struct statement *, const struct copies *);
/* Whether it joins several SELECTs or rows, of which SQLite names only the last as an origin. */
bool flow_is_compound(struct mg_lexer);
/* lineage.c */
bool lineage_add(struct worker *, const struct columns_of *from, const struct columns_of *to);
void columns_of_free(struct columns_of *);
void names_add_once(struct mg_buffer *names, const char *name);
void names_add_token(struct mg_buffer *names, struct mg_token);
/* The name after that one, or with NULL the first; NULL at the end. */
const char *names_next(const struct mg_buffer *names, const char *name);

/* temporary.c: notes a step from the tenant's file, or adds those that lead through a temporary
 * table. A rename is of a table of either kind. */
bool temporary_keep(struct worker *, const struct columns_of *from, const struct columns_of *to);
bool temporary_pass_on(struct worker *, const struct columns_of *from, const struct columns_of *to);
bool temporary_note_rename(struct worker *, const char *from, const char *to);
bool temporary_note_drop(struct worker *, const char *name);

/* virtual.c: closes a virtual table that holds or shows what is denied elsewhere. */
bool virtual_judge(struct worker *, struct object *);
bool virtual_has_content_table(const struct object *);

/* check.c */
bool check_statement(struct worker *, struct mg_lexer text, bool writes);
/* Sets *out to whether that column of a view, or with NULL all of it, can be selected. */
bool check_view(struct worker *, const struct object *, const char *column, bool *out);
bool check_note(
    struct mg_buffer *uses, int action, const char *table, const char *column, const char *within);

/* program.c: steps an EXPLAIN, and checks what its triggers, and perhaps the rest, would read. */
bool program_check(struct worker *, sqlite3_stmt *explain, bool triggers_only);

static inline struct mg_lexer
object_text(const struct object *object)
{
	return (struct mg_lexer){ object->sql, object->sql + strlen(object->sql) };
}
