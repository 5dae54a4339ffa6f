/* Checking a running tenant's database: its structure, then its foreign keys. */
#include <stdlib.h>

#include "protocol/api/json.h"
#include "worker/db/sql.h"
#include "worker/job.h"
#include "worker/upkeep/upkeep.h"

/* Together these keep the report within a message, even if every byte needs an escape. */
#define MOST_PROBLEMS 20
#define PROBLEM_SIZE 400

static bool
add_problem(struct worker *worker, json_t *problems, const char *text, size_t length)
{
	char line[PROBLEM_SIZE] = "";

	memcpy(line, text, length < sizeof line ? length : sizeof line - 1);
	return json_array_size(problems) >= MOST_PROBLEMS ||
	    json_array_append_new(problems, mg_json_text(line)) == 0 || job_fail_memory(worker);
}

/* Damage can stop a check instead of being listed by it. That is a finding, not a failure. */
static bool
note_failure(struct worker *worker, json_t *problems)
{
	int cause = sqlite3_errcode(worker->db) & 0xff;

	if (worker->stopped || (cause != SQLITE_CORRUPT && cause != SQLITE_ERROR))
		return false;
	worker->error.code = MG_OK;
	return add_problem(worker, problems, worker->error.message, strlen(worker->error.message));
}

/* One row may hold many lines, under a heading. */
static bool
add_lines(struct worker *worker, json_t *problems, const char *text)
{
	for (size_t length; text != NULL && *text != '\0';
	     text += length + (text[length] != '\0')) {
		length = strcspn(text, "\n");
		if (strcmp(text, "ok") != 0 && strncmp(text, "***", 3) != 0 &&
		    !add_problem(worker, problems, text, length))
			return false;
	}
	return true;
}

static bool
check_structure(struct worker *worker, json_t *problems)
{
	sqlite3_stmt *check = sql_prepare(worker, "PRAGMA main.integrity_check");
	enum sql_step state = SQL_FAILED;
	bool ok = true;

	while (ok && check != NULL && (state = sql_step(worker, check)) == SQL_ROW)
		ok = add_lines(worker, problems, (const char *)sqlite3_column_text(check, 0));
	ok = ok && (state == SQL_DONE || note_failure(worker, problems));
	sqlite3_finalize(check);
	return ok;
}

static bool
add_violation(struct worker *worker, json_t *violations, sqlite3_stmt *row)
{
	char line[PROBLEM_SIZE];

	if (sqlite3_column_type(row, 1) == SQLITE_NULL)
		sqlite3_snprintf(sizeof line, line, "a row of %s has no parent in %s",
		    sqlite3_column_text(row, 0), sqlite3_column_text(row, 2));
	else
		sqlite3_snprintf(sizeof line, line, "row %lld of %s has no parent in %s",
		    sqlite3_column_int64(row, 1), sqlite3_column_text(row, 0),
		    sqlite3_column_text(row, 2));
	return add_problem(worker, violations, line, strlen(line));
}

/* Rows without a parent are counted either way, but are a problem only if keys are enforced. */
static bool
check_keys(struct worker *worker, json_t *problems, json_int_t *orphans)
{
	sqlite3_stmt *check = sql_prepare(worker, "PRAGMA main.foreign_key_check");
	json_t *findings = worker->open.foreign_keys ? json_incref(problems) : json_array();
	enum sql_step state = SQL_FAILED;
	bool ok = true;

	while (ok && check != NULL && (state = sql_step(worker, check)) == SQL_ROW)
		if (++*orphans <= MOST_PROBLEMS)
			ok = add_violation(worker, findings, check);
	ok = ok && (state == SQL_DONE || note_failure(worker, findings));
	sqlite3_finalize(check);
	json_decref(findings);
	return ok;
}

bool
upkeep_check(struct worker *worker, const struct mg_upkeep *upkeep)
{
	json_t *problems = json_array(), *report;
	json_int_t orphans = 0;
	char *text;
	bool ok;

	(void)upkeep;
	if (!check_structure(worker, problems) ||
	    (json_array_size(problems) == 0 && !check_keys(worker, problems, &orphans))) {
		json_decref(problems);
		return false;
	}
	report = json_pack("{s:b, s:o, s:I}", "ok", json_array_size(problems) == 0, "problems",
	    problems, "foreign_key_violations", orphans);
	text = mg_json_dump(report, 0);
	ok = text != NULL ? job_return(worker, text, strlen(text)) : job_fail_memory(worker);
	free(text);
	json_decref(report);
	return ok;
}
