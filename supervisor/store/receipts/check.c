/* supervisor/store/receipts/check.c: mgd --verify-receipts and --repair-receipts. */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "protocol/api/json.h"
#include "shm/clock.h"
#include "supervisor/store/receipts/history/salvage.h"
#include "supervisor/store/receipts/store.h"

struct check {
	struct ledger ledger;
	struct history history;
	struct survey survey;
	int64_t history_outcomes;
	json_t *problems, *notes, *in_doubt;
};

__attribute__((format(printf, 2, 3))) static void
say(json_t *lines, const char *format, ...)
{
	char line[MG_MESSAGE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof line, format, args);
	va_end(args);
	json_array_append_new(lines, mg_json_text(line));
}

static bool
examine(struct check *check, struct mg_error *error)
{
	struct survey *survey = &check->survey;
	bool had_wal = access(HISTORY_PATH "-wal", F_OK) == 0;
	bool ok = receipts_survey(&check->ledger, &check->history, survey, error);

	if (check->history.db != NULL)
		sqlite3_db_config(
		    check->history.db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, had_wal, NULL);
	if (ok && check->history.db != NULL &&
	    !history_verify(&check->history, &check->history_outcomes, error)) {
		ok = check->history.damaged;
		survey->history_problem = *error;
	}
	history_close(&check->history);
	if (survey->journal_problem.code != MG_OK)
		say(check->problems, "%s", survey->journal_problem.message);
	if (ok && survey->history_problem.code != MG_OK)
		say(check->problems, "%s", survey->history_problem.message);
	if (survey->replay.torn_records > 0)
		say(check->notes,
		    JOURNAL_PATH " has a torn tail at offset %" PRIu64
				 ", which was never synced and which mgd drops by itself",
		    survey->replay.first_torn);
	return ok;
}

static bool
repair_history(struct check *check, struct mg_error *error)
{
	struct history_state *state = &check->survey.history;
	bool existed = access(HISTORY_PATH, F_OK) == 0;

	state->moved = MAX(state->moved, check->ledger.moved);
	if (state->moved == 0)
		state->moved = MAX(check->ledger.last_stamp, mg_unix_us());
	if (check->survey.history_lost)
		state->since = state->moved + 1;
	if (!history_salvage(state, &check->history_outcomes, error))
		return false;
	say(check->notes,
	    "rebuilt " HISTORY_PATH " with the %" PRId64 " outcomes that could be read%s",
	    check->history_outcomes,
	    existed ? "; the old file is " HISTORY_PATH DAMAGED_SUFFIX : "");
	say(check->notes,
	    "a write that was lost from it now answers \"not found\", or unknown if its id has a date; "
	    "mgctl receipts shows since when the history is complete");
	return true;
}

static void
describe_journal_loss(struct check *check)
{
	const struct replay *replay = &check->survey.replay;
	const struct ledger_item *item;

	if (replay->exists)
		say(check->notes,
		    "dropped %" PRIu64 " damaged record%s from " JOURNAL_PATH
		    "; the old file is " JOURNAL_PATH DAMAGED_SUFFIX,
		    replay->damaged_records, replay->damaged_records == 1 ? "" : "s");
	else
		say(check->notes, "started a new " JOURNAL_PATH);
	say(check->notes, "a write that lost all its records now answers \"not found\"");
	TAILQ_FOREACH(item, &check->ledger.open, link) {
		struct mg_id_text id = mg_id_format(&item->record.status.id);

		if (!item->doubtful || item->record.cover)
			continue;
		json_array_append_new(check->in_doubt, json_string(id.text));
		say(check->notes,
		    "query %s of tenant %s may have lost its outcome; if the next start cannot show "
		    "that it committed, only the data can tell",
		    id.text, item->record.tenant_name);
	}
}

static bool
repair_journal(struct check *check, struct mg_error *error)
{
	struct journal journal = { .fd = -1 };
	bool ok;

	if (check->survey.replay.exists &&
	    ((unlink(JOURNAL_PATH DAMAGED_SUFFIX) == -1 && errno != ENOENT) ||
		link(JOURNAL_PATH, JOURNAL_PATH DAMAGED_SUFFIX) == -1))
		return mg_fail_errno(error, "could not keep " JOURNAL_PATH DAMAGED_SUFFIX);
	/* Nothing says when the lost records were written. */
	check->ledger.since = mg_unix_us();
	ok = history_save_forgotten(
	    &check->history, &(struct mg_id){ { 0 } }, check->ledger.since / 1000, error);
	history_close(&check->history);
	ok = ok && journal_replace(&journal, &check->ledger, error);
	journal_append(&journal, (struct journal_record){ .kind = JOURNAL_SEAL });
	journal_close(&journal);
	if (ok)
		describe_journal_loss(check);
	return ok;
}

static bool
mend(struct check *check, struct mg_error *error)
{
	return (check->survey.history_problem.code == MG_OK || repair_history(check, error)) &&
	    (check->survey.journal_problem.code == MG_OK || repair_journal(check, error));
}

static void
print_lines(const json_t *lines)
{
	for (size_t i = 0; i < json_array_size(lines); i++)
		puts(json_string_value(json_array_get(lines, i)));
}

static size_t
open_writes(const struct ledger *ledger)
{
	const struct ledger_item *item;
	size_t count = 0;

	TAILQ_FOREACH(item, &ledger->open, link)
		count += !item->record.cover;
	return count;
}

static bool
print_json(const struct check *check, bool ok, bool repaired)
{
	json_auto_t *report = json_pack("{s:b, s:b, s:O, s:O, s:O, s:I, s:I, s:I}", "ok", ok,
	    "repaired", repaired, "problems", check->problems, "notes", check->notes, "in_doubt",
	    check->in_doubt, "open_intents", (json_int_t)open_writes(&check->ledger),
	    "journal_outcomes", (json_int_t)check->ledger.backlog_count, "history_outcomes",
	    (json_int_t)check->history_outcomes);

	return json_dumpf(report, stdout, JSON_INDENT(2)) == 0 && puts("") != EOF;
}

bool
receipts_check(int data_fd, const char *data_path, bool repair, bool json)
{
	struct check check = {
		.problems = json_array(), .notes = json_array(), .in_doubt = json_array()
	};
	struct mg_error error;
	bool ran, damaged, ok;

	ledger_init(&check.ledger);
	ran = (fchdir(data_fd) == 0 || mg_fail_errno(&error, "could not enter %s", data_path)) &&
	    examine(&check, &error) && (!repair || mend(&check, &error));
	damaged = check.survey.journal_problem.code != MG_OK ||
	    check.survey.history_problem.code != MG_OK;
	ok = ran && (repair || !damaged);
	if (!ran)
		say(check.problems, "%s", error.message);
	else if (!ok)
		say(check.notes, "to drop the damage, stop mgd and run: mgctl receipts %s --repair",
		    data_path);
	if (json) {
		ok &= print_json(&check, ok, ok && damaged);
	} else {
		print_lines(check.problems);
		print_lines(check.notes);
		if (ok)
			printf("receipts are %s: %zu open intents and %zu outcomes in the journal, "
			       "%" PRId64 " outcomes in the history\n",
			    damaged ? "repaired" : "sound", open_writes(&check.ledger),
			    check.ledger.backlog_count, check.history_outcomes);
	}
	json_decref(check.problems);
	json_decref(check.notes);
	json_decref(check.in_doubt);
	ledger_free(&check.ledger);
	return fflush(stdout) == 0 && ok;
}
