/* Checking a running tenant's database: its structure, what its schema needs, then its foreign
 * keys. */
#include <stdlib.h>

#include "protocol/api/json.h"
#include "worker/db/findings.h"
#include "worker/db/needs.h"
#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/upkeep/integrity.h"
#include "worker/upkeep/upkeep.h"

/* A key that does not fit its parent stops a check, and so does an index on a function that the
 * server lacks. That is a finding, not a failure. */
static bool
note_failure(struct worker *worker, json_t *problems)
{
	bool corrupt = (sqlite3_errcode(worker->db) & 0xff) == SQLITE_CORRUPT;

	if (worker->stopped || (!corrupt && worker->error.code != MG_SQL_ERROR))
		return false;
	worker->error.code = MG_OK;
	return findings_add(worker, problems, "%s", worker->error.message);
}

static bool
add_violation(struct worker *worker, json_t *violations, sqlite3_stmt *row)
{
	const unsigned char *child = sqlite3_column_text(row, 0);
	const unsigned char *parent = sqlite3_column_text(row, 2);

	if (sqlite3_column_type(row, 1) == SQLITE_NULL)
		return findings_add(
		    worker, violations, "a row of %s has no parent in %s", child, parent);
	return findings_add(worker, violations, "row %lld of %s has no parent in %s",
	    sqlite3_column_int64(row, 1), child, parent);
}

/* Rows without a parent are counted either way, but are a problem only if keys are enforced. */
static bool
check_keys(struct worker *worker, json_t *problems, json_int_t *orphans)
{
	MG_AUTO_STATEMENT *check = sql_prepare(worker, "PRAGMA main.foreign_key_check");
	json_auto_t *findings = worker->open.foreign_keys ? json_incref(problems) : json_array();
	enum sql_step state = SQL_FAILED;
	bool ok = true;

	while (ok && check != NULL && (state = sql_step(worker, check)) == SQL_ROW)
		if (++*orphans <= MOST_FINDINGS)
			ok = add_violation(worker, findings, check);
	return ok && (state == SQL_DONE || note_failure(worker, findings));
}

static bool
check_all(struct worker *worker, json_t *problems, json_t *warnings, json_int_t *orphans)
{
	bool sound, strings;

	if (!integrity_check(
		worker, &(struct integrity){ problems, problems, warnings, problems }) &&
	    !note_failure(worker, problems))
		return false;
	sound = json_array_size(problems) == 0;
	return ((needs_missing(worker, problems) && needs_strings(worker, warnings, &strings)) ||
		   note_failure(worker, problems)) &&
	    (!sound || check_keys(worker, problems, orphans));
}

bool
upkeep_check(struct worker *worker, const struct mg_upkeep *upkeep)
{
	json_t *problems = json_array(), *warnings = json_array(), *report;
	json_int_t orphans = 0;
	char *text;
	bool ok;

	(void)upkeep;
	ok = (problems != NULL && warnings != NULL) || job_fail_memory(worker);
	if (!ok || !check_all(worker, problems, warnings, &orphans)) {
		json_decref(problems);
		json_decref(warnings);
		return false;
	}
	report = json_pack("{s:b, s:o, s:o, s:I}", "ok", json_array_size(problems) == 0, "problems",
	    problems, "warnings", warnings, "foreign_key_violations", orphans);
	text = mg_json_dump(report, 0);
	ok = text != NULL ? job_return(worker, text, strlen(text)) : job_fail_memory(worker);
	free(text);
	json_decref(report);
	return ok;
}
