/* Adopting a database that has tables and no ledger, by a version or from another tool's ledger. */
#include <stdlib.h>
#include <time.h>

#include "protocol/api/migration.h"
#include "protocol/count.h"
#include "tools/libmg/migrate/source/version.h"
#include "tools/libmg/migrate/visit.h"

/* What a row of a tool's query says of the version in its first column. */
enum claim {
	CLAIM_APPLIED,
	CLAIM_THROUGH, /* it is applied, and so is every version before it */
	CLAIM_FAILED,
	CLAIM_NAME, /* it is applied, and is known by the name of its file or folder */
	CLAIM_TIME, /* the same, by its time: Drizzle before 1.0 */
};

struct tool {
	const char *name, *table;
	const char *index; /* that it makes beside the table, or NULL */
	const char *condition; /* on sqlite_master, where two tools share a table's name */
	const char *query; /* gives text and an enum claim */
};

static const struct tool tools[] = {
	{ "goose", "goose_db_version", NULL, "1",
	    "SELECT CAST(version_id AS TEXT), 0 FROM (SELECT version_id, is_applied, max(id) "
	    "FROM goose_db_version GROUP BY version_id) WHERE is_applied AND version_id > 0" },
	{ "dbmate", "schema_migrations", NULL, "sql NOT LIKE '%dirty%'",
	    "SELECT CAST(version AS TEXT), 0 FROM schema_migrations" },
	{ "golang-migrate", "schema_migrations", "version_unique", "sql LIKE '%dirty%'",
	    "SELECT CAST(version AS TEXT), iif(dirty OR dirty = 'true', 2, 1) FROM schema_migrations" },
	{ "flyway", "flyway_schema_history", "flyway_schema_history_s_idx", "1",
	    "SELECT version, CASE WHEN NOT success THEN 2 ELSE type LIKE '%BASELINE' END "
	    "FROM (SELECT version, type, success, max(installed_rank) FROM flyway_schema_history "
	    "WHERE version IS NOT NULL GROUP BY version) "
	    "WHERE NOT success OR (type NOT LIKE 'UNDO%' AND type != 'DELETE')" },
	{ "prisma", "_prisma_migrations", NULL, "1",
	    "SELECT migration_name, iif(finished_at IS NULL, 2, 0) FROM _prisma_migrations "
	    "WHERE rolled_back_at IS NULL" },
	{ "diesel", "__diesel_schema_migrations", NULL, "1",
	    "SELECT CAST(version AS TEXT), 0 FROM __diesel_schema_migrations" },
	{ "drizzle", "__drizzle_migrations", NULL, "sql NOT LIKE '%name%'",
	    "SELECT CAST(CAST(created_at AS INTEGER) AS TEXT), 4 FROM __drizzle_migrations" },
	{ "drizzle", "__drizzle_migrations", NULL, "sql LIKE '%name%'",
	    "SELECT coalesce(name, CAST(CAST(created_at AS INTEGER) AS TEXT)), "
	    "iif(name IS NULL, 4, 3) FROM __drizzle_migrations" },
	{ "wrangler", "d1_migrations", NULL, "1", "SELECT name, 3 FROM d1_migrations" },
	{ "sql-migrate", "gorp_migrations", NULL, "1", "SELECT id, 3 FROM gorp_migrations" },
	{ "sqlx", "_sqlx_migrations", NULL, "1",
	    "SELECT CAST(version AS TEXT), iif(success, 0, 2) FROM _sqlx_migrations" },
	/* Atlas never runs a file before its first row, which may be a baseline or a checkpoint. */
	{ "atlas", "atlas_schema_revisions", NULL, "1",
	    "SELECT version, iif(applied != total, 2, version = min(version) OVER ()) "
	    "FROM atlas_schema_revisions WHERE version NOT LIKE '.%'" },
};
#define NTOOLS MG_COUNT(tools)

const struct tool *
baseline_tool(const char *name)
{
	for (size_t i = 0; i < NTOOLS; i++)
		if (strcasecmp(name, tools[i].name) == 0)
			return &tools[i];
	return NULL;
}

bool
baseline_owns(const char *object)
{
	const char *name = strchr(object, ' ');

	for (size_t i = 0; name != NULL && i < NTOOLS; i++)
		if (strcmp(name + 1, tools[i].table) == 0 ||
		    (tools[i].index != NULL && strcmp(name + 1, tools[i].index) == 0))
			return true;
	return false;
}

/* The query is the caller's. */
static const struct mgc_table *
select_rows(struct visitor *visitor, const char *sql, struct mgc_query **query)
{
	const struct mgc_result *result = visit_query(
	    visitor, (struct mgc_request){ .statement.sql = sql, .read_only = true }, query);

	return result != NULL ? result->tables : NULL;
}

static const struct tool *
pick_tool(struct visitor *visitor, const struct mgc_table *present)
{
	const struct tool *wanted = visitor->run->from, *found = NULL;

	for (size_t i = 0; i < NTOOLS && i < present->column_count * present->row_count; i++) {
		if (present->values[i].type != MGC_INTEGER || present->values[i].integer == 0 ||
		    (wanted != NULL && strcmp(wanted->name, tools[i].name) != 0))
			continue;
		if (found != NULL) {
			visit_refuse(visitor,
			    "it has ledgers of both %s and %s; choose one with --from", found->name,
			    tools[i].name);
			return NULL;
		}
		found = &tools[i];
	}
	if (found == NULL)
		visit_refuse(visitor,
		    "it has no ledger of %s; say which version it stands at with --to",
		    wanted != NULL ? wanted->name : "a known tool");
	return found;
}

static const struct tool *
find_tool(struct visitor *visitor)
{
	const struct mgc_table *present = NULL;
	const struct tool *tool = NULL;
	struct mgc_query *query = NULL;
	struct mg_buffer sql = { 0 };

	for (size_t i = 0; i < NTOOLS; i++)
		mg_buffer_printf(&sql, "%s max(name = '%s' AND %s)", i == 0 ? "SELECT" : ",",
		    tools[i].table, tools[i].condition);
	if (!mg_buffer_puts(&sql, " FROM sqlite_master"))
		outcome_no_memory(&visitor->outcome);
	else if ((present = select_rows(visitor, sql.data, &query)) != NULL)
		tool = pick_tool(visitor, present);
	mgc_query_free(query);
	mg_buffer_free(&sql);
	return tool;
}

/* Without a journal, Drizzle takes the time from the name of the folder. 0 if there is none. */
static int64_t
drizzle_time(const struct migration *migration)
{
	struct tm parts = { 0 };

	if (migration->drizzle_time != 0 ||
	    strptime(migration->name, "%Y%m%d%H%M%S", &parts) == NULL)
		return migration->drizzle_time;
	return (int64_t)timegm(&parts) * 1000;
}

static bool
is_claimed(const struct migration *migration, const char *text, int64_t claim)
{
	int64_t time_ms = strtoll(text, NULL, 10);
	size_t length = strlen(text);

	if (claim == CLAIM_NAME)
		return strncmp(migration->name, text, length) == 0 &&
		    strchr("/", migration->name[length]) != NULL;
	/* A folder's name has lost the milliseconds. */
	return drizzle_time(migration) ==
	    (migration->drizzle_time != 0 ? time_ms : time_ms - time_ms % 1000);
}

/* Leaves NULL if no migration fits. */
static bool
find_claimed(struct visitor *visitor, const char *text, int64_t claim, const struct migration **out)
{
	const struct migration_set *set = &visitor->run->set;
	bool by_version = claim != CLAIM_NAME && claim != CLAIM_TIME;

	*out = by_version ? set_resolve(set, text) : NULL;
	for (size_t i = 0; !by_version && i < set->versioned; i++) {
		if (!is_claimed(&set->all[i], text, claim))
			continue;
		if (*out != NULL)
			return visit_refuse(visitor,
			    "its ledger does not tell %s from %s; say which version it stands at "
			    "with --to",
			    (*out)->name, set->all[i].name);
		*out = &set->all[i];
	}
	return true;
}

static bool
take_claim(struct visitor *visitor, const struct tool *tool, const char *text, int64_t claim,
    bool *adopted)
{
	const struct migration_set *set = &visitor->run->set;
	const struct migration *migration;
	char version[VERSION_SIZE];

	if (claim == CLAIM_FAILED)
		return visit_refuse(visitor,
		    "%s's ledger says that version %s failed; see what it left, and say which version "
		    "the tenant stands at with --to",
		    tool->name, text);
	if (!find_claimed(visitor, text, claim, &migration))
		return false;
	if (migration != NULL)
		adopted[migration - set->all] = true;
	if (claim == CLAIM_THROUGH && version_parse(text, "._", version) > 0)
		for (size_t i = 0; i < set->versioned; i++)
			adopted[i] |= version_compare(set->all[i].version, version) <= 0;
	/* Flyway's own baseline is a version that needs no file. */
	return migration != NULL || visitor->run->goal.allow_missing ||
	    (claim == CLAIM_THROUGH && tool == baseline_tool("flyway")) ||
	    visit_refuse(visitor,
		"%s applied version %s, which is not among the migrations; put it back, or go on "
		"without it with --allow-missing",
		tool->name, text);
}

static bool
read_claims(struct visitor *visitor, const struct tool *tool, bool *adopted)
{
	struct mgc_query *query;
	const struct mgc_table *claims = select_rows(visitor, tool->query, &query);
	bool ok = claims != NULL;

	for (size_t i = 0; ok && claims->column_count == 2 && i < claims->row_count; i++) {
		const struct mgc_value *row = &claims->values[2 * i];

		ok = row[0].type == MGC_TEXT && row[1].type == MGC_INTEGER
		    ? take_claim(visitor, tool, row[0].bytes, row[1].integer, adopted)
		    : visit_refuse(visitor, "%s's ledger has a row without a version", tool->name);
	}
	mgc_query_free(query);
	return ok;
}

static bool
record(struct visitor *visitor, const char *origin, const bool *adopted)
{
	const struct migration_set *set = &visitor->run->set;
	json_t *rows = json_pack("[{ss ss}]", "kind", MG_ROW_ORIGIN, "name", origin), *answer;
	struct visit *visit = visitor->visit;
	const char *version = NULL;
	bool ok = true;

	for (size_t i = 0; ok && i < set->versioned; i++) {
		if (!adopted[i])
			continue;
		ok = json_array_append_new(rows, plan_row(MG_ROW_ADOPTED, &set->all[i])) == 0;
		version = set->all[i].version;
	}
	if (!ok || visitor->run->dry_run) {
		json_decref(rows);
		answer = ok || outcome_no_memory(&visitor->outcome) ? json_object() : NULL;
	} else {
		answer = visit_post(visitor, MG_MIGRATE_RECORD,
		    json_pack("{ss so sb}", "state", MG_LEDGER_UNMANAGED, "rows", rows,
			"checkpoint", true),
		    0);
	}
	if (answer == NULL)
		return false;
	if (json_is_true(json_object_get(answer, "stale"))) {
		if ((ok = visit_learn(visitor, answer)))
			visit->result = RESULT_CURRENT;
	} else {
		visit->version = version;
		visit->result = RESULT_ADOPTED;
	}
	json_decref(answer);
	return ok;
}

static bool
adopt(struct visitor *visitor, bool *adopted)
{
	const struct mgc_migrate *run = visitor->run;
	const struct tool *tool;

	if (run->to != NULL)
		memset(adopted, true, (size_t)(run->to - run->set.all) + 1);
	if (run->to != NULL || run->to_none)
		return record(visitor, "version", adopted);
	return (tool = find_tool(visitor)) != NULL && read_claims(visitor, tool, adopted) &&
	    record(visitor, tool->name, adopted);
}

bool
baseline_visit(struct visitor *visitor)
{
	json_t *answer = visit_read(visitor, false);
	struct visit *visit = visitor->visit;
	bool *adopted, ok;

	if (answer == NULL)
		return false;
	json_decref(answer);
	visit->from = visit->version;
	if (strcmp(visit->plan->state.text, MG_LEDGER_EMPTY) == 0) {
		visit->result = RESULT_LEFT_OUT;
		return visit_refuse(
		    visitor, "it has no tables, so \"up\" migrates it from the start");
	}
	if (strcmp(visit->plan->state.text, MG_LEDGER_UNMANAGED) != 0) {
		visit->result = RESULT_CURRENT;
		return true;
	}
	if ((adopted = calloc(visitor->run->set.count + 1, sizeof *adopted)) == NULL)
		return outcome_no_memory(&visitor->outcome);
	ok = adopt(visitor, adopted);
	free(adopted);
	return ok;
}
