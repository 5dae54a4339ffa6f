/* What a statement's program opens and reads. The authorizer is not asked about the columns of
 * USING and NATURAL, nor about a table that is copied whole, and it never hears of indexes.
 * Nor is it asked about the rows that REPLACE deletes. The reads of a cursor that writes are not
 * followed: SQLite reads its whole row in order to store it again, and it is on no side of a join.
 */
#include <stdlib.h>

#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/scope/private.h"

#define SCHEMA_ROOT 1
#define SCHEMA_ROOTPAGE_FIELD 3
#define OPFLAG_ISUPDATE 0x04 /* of a Delete that is half of an UPDATE */

enum explain_column {
	EXPLAIN_ADDRESS,
	EXPLAIN_OPCODE,
	EXPLAIN_P1,
	EXPLAIN_P2,
	EXPLAIN_P3,
	EXPLAIN_P4,
};

enum deed {
	OPENS,
	OPENS_TO_WRITE,
	OPENS_VIRTUAL,
	CLEARS,
	READS_FIELD,
	READS_RECORD,
	WALKS, /* it learns the order of the rows, or which row a key belongs to */
	DELETES,
};

static const struct opcode {
	const char *name;
	enum deed deed;
	enum explain_column cursor, operand; /* the second is a root page, a field, or flags */
} opcodes[] = {
	{ "Clear", CLEARS, EXPLAIN_P1, EXPLAIN_P1 },
	{ "Column", READS_FIELD, EXPLAIN_P1, EXPLAIN_P2 },
	{ "DeferredSeek", WALKS, EXPLAIN_P1, EXPLAIN_P1 },
	{ "Delete", DELETES, EXPLAIN_P1, EXPLAIN_P2 },
	{ "IdxRowid", WALKS, EXPLAIN_P1, EXPLAIN_P1 },
	{ "IsType", READS_FIELD, EXPLAIN_P1, EXPLAIN_P3 },
	{ "Next", WALKS, EXPLAIN_P1, EXPLAIN_P1 },
	{ "OpenRead", OPENS, EXPLAIN_P1, EXPLAIN_P2 },
	{ "OpenWrite", OPENS_TO_WRITE, EXPLAIN_P1, EXPLAIN_P2 },
	{ "Prev", WALKS, EXPLAIN_P1, EXPLAIN_P1 },
	{ "ReopenIdx", OPENS, EXPLAIN_P1, EXPLAIN_P2 },
	{ "RowCell", READS_RECORD, EXPLAIN_P2, EXPLAIN_P2 },
	{ "RowData", READS_RECORD, EXPLAIN_P1, EXPLAIN_P1 },
	{ "SeekGE", WALKS, EXPLAIN_P1, EXPLAIN_P1 },
	{ "SeekGT", WALKS, EXPLAIN_P1, EXPLAIN_P1 },
	{ "SeekLE", WALKS, EXPLAIN_P1, EXPLAIN_P1 },
	{ "SeekLT", WALKS, EXPLAIN_P1, EXPLAIN_P1 },
	{ "VOpen", OPENS_VIRTUAL, EXPLAIN_P1, EXPLAIN_P1 },
};

struct cursor {
	const struct object *object; /* if that is partly open */
	bool on_schema, writes;
};

struct read {
	enum deed deed;
	size_t cursor, field;
};

/* Of the statement itself, or of one trigger. A read may stand before its cursor's opening. */
struct program {
	struct worker *worker;
	struct mg_buffer cursors, reads;
};

static int
compare_opcodes(const void *name, const void *opcode)
{
	return strcmp(name, ((const struct opcode *)opcode)->name);
}

static struct cursor *
cursor_at(struct program *program, size_t number)
{
	while (program->cursors.length <= number * sizeof(struct cursor))
		if (!mg_buffer_add(&program->cursors, &(struct cursor){ 0 }, sizeof(struct cursor)))
			return NULL;
	return (struct cursor *)program->cursors.data + number;
}

static bool
refuse_whole(struct worker *worker, const struct object *object)
{
	if (object->kind == OBJECT_INDEX)
		return scope_refuse(worker,
		    "the statement would use the index %s, which depends on a denied column of %s",
		    object->name, object->table);
	return scope_refuse(worker,
	    "the statement would read whole rows of %s, which has denied columns; name the columns "
	    "that you need",
	    object->name);
}

/* AUTOINCREMENT writes to sqlite_sequence; the authorizer hears of any other write to it. */
static bool
see_open(struct program *program, enum deed deed, size_t number, int64_t root)
{
	struct worker *worker = program->worker;
	struct object *object = object_at(worker->scope, root);
	struct cursor *cursor = cursor_at(program, deed == CLEARS ? 0 : number);

	if (cursor == NULL)
		return job_fail_memory(worker);
	if (root == SCHEMA_ROOT) {
		cursor->on_schema = true;
		return true;
	}
	if (object == NULL)
		return scope_refuse(worker, "the statement opens a table that the schema lacks");
	if (deed == OPENS_TO_WRITE && same_name(object->name, "sqlite_sequence"))
		return true;
	if (!object_judge(worker, object))
		return false;
	if (object->verdict == CLOSED)
		return object_refuse(worker, object, NULL, NULL);
	cursor->writes |= deed == OPENS_TO_WRITE;
	if (deed == CLEARS || object->verdict == OPEN)
		return true;
	if (cursor->object != NULL && cursor->object != object)
		return refuse_whole(worker, cursor->object);
	cursor->object = object;
	return true;
}

/* A program knows a virtual table only by its address. */
static bool
has_address(struct worker *worker, const struct object *table, const char *address, bool *out)
{
	sqlite3_stmt *row = sql_prepare_made(
	    worker, sqlite3_mprintf("EXPLAIN SELECT 1 FROM main.\"%w\"", table->name));
	enum sql_step step = SQL_FAILED;

	*out = false;
	while (row != NULL && (step = sql_step(worker, row)) == SQL_ROW)
		*out |= strcmp(sql_text(row, EXPLAIN_P4), address) == 0;
	sqlite3_finalize(row);
	return step == SQL_DONE || (row == NULL && sql_forgive(worker, false));
}

static bool
see_virtual(struct worker *worker, const char *address)
{
	EACH(struct object, object, &worker->scope->objects) {
		bool found = false;

		if (object->kind != OBJECT_VIRTUAL)
			continue;
		if (!object_judge(worker, object) ||
		    (object->verdict == CLOSED && !has_address(worker, object, address, &found)))
			return false;
		if (found)
			return object_refuse(worker, object, NULL, NULL);
	}
	return true;
}

static bool
see_opcode(struct program *program, sqlite3_stmt *row, const char *name)
{
	const struct opcode *opcode = bsearch(
	    name, opcodes, sizeof opcodes / sizeof *opcodes, sizeof *opcodes, compare_opcodes);
	int cursor, operand;

	if (opcode == NULL || (cursor = sqlite3_column_int(row, opcode->cursor)) < 0)
		return true;
	operand = sqlite3_column_int(row, opcode->operand);
	if (opcode->deed == OPENS_VIRTUAL)
		return *sql_text(row, EXPLAIN_P4) != '\0'
		    ? see_virtual(program->worker, sql_text(row, EXPLAIN_P4))
		    : job_fail_memory(program->worker);
	if (opcode->deed >= READS_FIELD)
		return mg_buffer_add(&program->reads,
			   &(struct read){ opcode->deed, (size_t)cursor, (size_t)operand },
			   sizeof(struct read)) ||
		    job_fail_memory(program->worker);
	/* Any database but the first is the temporary one. */
	return sqlite3_column_int(row, opcode->deed == CLEARS ? EXPLAIN_P2 : EXPLAIN_P3) != 0 ||
	    see_open(program, opcode->deed, (size_t)cursor, operand);
}

/* The planner uses no index that is partly open. But count(*) may count its entries, and IN may
 * look for a value of its first columns, or for a NULL there. */
static bool
check_read(struct worker *worker, const struct cursor *cursor, const struct read *read)
{
	const struct object *object = cursor->object;
	const char *const *fields;

	if (cursor->on_schema && read->deed == READS_FIELD && read->field == SCHEMA_ROOTPAGE_FIELD)
		return scope_refuse(worker, "this credential may not use sqlite_schema.rootpage");
	if (object != NULL && read->deed == DELETES && !(read->field & OPFLAG_ISUPDATE))
		return object_refuse_delete(worker, object_named(worker->scope, object->table));
	if (object == NULL || cursor->writes)
		return true;
	if (read->deed == WALKS)
		return object->kind == OBJECT_TABLE || refuse_whole(worker, object);
	fields = (const char *const *)object->fields.data;
	if (read->deed == READS_RECORD || read->field >= object->fields.length / sizeof *fields ||
	    (object->kind == OBJECT_INDEX && read->field > 0))
		return refuse_whole(worker, object);
	return fields[read->field] == NULL ||
	    object_refuse(worker, object, fields[read->field], NULL);
}

static bool
end_program(struct program *program)
{
	EACH(struct read, read, &program->reads)
		if (read->cursor < program->cursors.length / sizeof(struct cursor) &&
		    !check_read(program->worker, cursor_at(program, read->cursor), read))
			return false;
	program->cursors.length = program->reads.length = 0;
	return true;
}

/* Each trigger's addresses start again at 0. The statement's first opcode jumps to its end, where
 * it begins the transaction, computes constants and reads sqlite_sequence for AUTOINCREMENT. */
bool
program_check(struct worker *worker, sqlite3_stmt *explain, bool triggers_only)
{
	struct program program = { .worker = worker };
	enum sql_step step = SQL_FAILED;
	int programs = 0, preamble = 0;
	bool ok = true, skipped;

	while (ok && (step = sql_step(worker, explain)) == SQL_ROW) {
		const char *name = sql_text(explain, EXPLAIN_OPCODE);
		int address = sqlite3_column_int(explain, EXPLAIN_ADDRESS);

		if (address == 0 && programs++ == 0)
			preamble = sqlite3_column_int(explain, EXPLAIN_P2);
		skipped = programs == 1 && (triggers_only || (preamble > 1 && address >= preamble));
		ok = (*name != '\0' || job_fail_memory(worker)) &&
		    (address > 0 || end_program(&program)) &&
		    (skipped || see_opcode(&program, explain, name));
	}
	ok = ok && step == SQL_DONE && end_program(&program);
	mg_buffer_free(&program.cursors);
	mg_buffer_free(&program.reads);
	return ok;
}
