/* supervisor/store/receipts/receipts.c: opening and closing the store. disk/record.h has the rules.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "supervisor/base/log.h"
#include "supervisor/store/receipts/clock.h"
#include "supervisor/store/receipts/store.h"

/* An embedded mgd leaves up to this many records for its next start to read. */
#define RECORDS_LEFT_BEHIND MIN(512, BATCH_SIZE)
#define LISTER_NICENESS 10

static void
survey_journal(struct survey *survey)
{
	if (survey->replay.damaged_records > 0)
		mg_fail(&survey->journal_problem, MG_QUERY_FAILED,
		    JOURNAL_PATH " is damaged at offset %" PRIu64, survey->replay.first_damage);
	else if (!survey->replay.exists && survey->history.moved > 0)
		mg_fail(&survey->journal_problem, MG_QUERY_FAILED, JOURNAL_PATH " is missing");
}

bool
receipts_survey(
    struct ledger *ledger, struct history *history, struct survey *survey, struct mg_error *error)
{
	*survey = (struct survey){ 0 };
	if (!journal_replay(ledger, &survey->replay, error))
		return false;
	if (!history_open(history, &survey->history, error)) {
		if (!history->damaged)
			return false;
		survey->history_problem = *error;
	} else if (survey->history.moved < ledger->moved) {
		survey->history_lost = true;
		mg_fail(&survey->history_problem, MG_QUERY_FAILED, HISTORY_PATH " %s",
		    history->db == NULL ? "is missing" : "is an old copy that lacks outcomes");
	}
	survey_journal(survey);
	ledger->last_stamp = MAX(ledger->last_stamp, survey->history.last_stamp);
	return true;
}

static bool
refuse_start(const struct mg_error *problem, struct mg_error *error)
{
	char path[PATH_MAX];
	const char *data = getcwd(path, sizeof path) != NULL ? path : "DATA";

	return mg_fail(error, problem->code,
	    "%s/%s. To drop the damage and see what was lost, run: mgctl receipts %s --repair",
	    data, problem->message, data);
}

static bool
load(struct receipts *receipts, struct mg_error *error)
{
	struct history *history = &receipts->mover.history;
	struct survey survey;
	struct mg_error failure;

	if (!receipts_survey(&receipts->ledger, history, &survey, error))
		return false;
	if (survey.journal_problem.code != MG_OK)
		return refuse_start(&survey.journal_problem, error);
	if (survey.history_problem.code != MG_OK)
		return refuse_start(&survey.history_problem, error);
	receipts->has_history = history->db != NULL;
	if (!clock_open(receipts, error))
		return false;
	receipts->needs_seal = survey.replay.exists && !survey.replay.clean;
	if ((receipts->has_history && !history_upgrade(history, error)) ||
	    !bare_open(receipts, error))
		return false;
	if (survey.replay.clean)
		return journal_resume(&receipts->journal, &survey.replay, error);
	if (survey.replay.torn_records > 0)
		log_event("receipts-torn",
		    "dropped the torn tail of " JOURNAL_PATH " at offset %" PRIu64,
		    survey.replay.first_torn);
	/* Syncing the old file would prove nothing if the last mgd saw a sync of it fail. Without a
	 * new one, reads can still be served, and the loop keeps trying. */
	if (survey.replay.exists &&
	    !journal_replace(&receipts->journal, &receipts->ledger, &failure))
		syncer_kick(receipts);
	return true;
}

static void
stop_threads(struct receipts *receipts)
{
	receipts->closing = true;
	offload_free(receipts->lister.thread);
	offload_free(receipts->finder.thread);
	offload_free(receipts->syncer.thread);
	offload_free(receipts->mover.thread);
	history_close(&receipts->lister.history);
	history_close(&receipts->finder.history);
	history_close(&receipts->syncer.history);
	syncer_wake(receipts, ESHUTDOWN);
}

/* The struct is not freed: it holds the only pointers to the entries that were not called back. */
static void
release(struct receipts *receipts)
{
	struct event *events[] = { receipts->syncer.kick, receipts->syncer.deadline,
		receipts->syncer.retry, receipts->mover.timer };

	for (size_t i = 0; i < sizeof events / sizeof(struct event *); i++)
		if (events[i] != NULL)
			event_free(events[i]);
	history_close(&receipts->mover.history);
	journal_close(&receipts->journal);
	journal_close(&receipts->successor);
	ledger_free(&receipts->ledger);
}

struct receipts *
receipts_open(const struct receipts_uses *uses, struct mg_error *error)
{
	struct receipts *receipts = calloc(1, sizeof *receipts);

	if (receipts == NULL) {
		mg_fail_errno(error, "could not open the receipts");
		return NULL;
	}
	receipts->uses = *uses;
	receipts->journal.fd = receipts->successor.fd = -1;
	ledger_init(&receipts->ledger);
	/* If this fails, the first write tries again and reports it. */
	mkdir(MG_DIR_RECEIPTS, 0700);
	if (!syncer_start(receipts) || !mover_start(receipts) ||
	    (receipts->finder.thread = offload_new(receipts->uses.base, "receipt-find", 0)) ==
		NULL ||
	    (receipts->lister.thread =
		    offload_new(receipts->uses.base, "receipt-list", LISTER_NICENESS)) == NULL)
		mg_fail_errno(error, "could not start the threads that keep receipts");
	else if (load(receipts, error))
		return receipts;
	stop_threads(receipts);
	release(receipts);
	free(receipts); /* it has no entries yet */
	return NULL;
}

bool
receipts_recover(struct receipts *receipts,
    struct receipt_entry *(*adopt)(void *arg, const struct receipt_record *), void *arg)
{
	struct ledger_item *item;

	TAILQ_FOREACH(item, &receipts->ledger.open, link) {
		struct receipt_entry *entry = adopt(arg, &item->record);

		if (entry == NULL)
			return false;
		entry->item = item;
		entry->intent_sequence = entry->sequence = 0;
		entry->answered = true;
		entry->settled = false;
	}
	return true;
}

static bool
sync_now(struct receipts *receipts, struct mg_error *error)
{
	struct journal *journal = &receipts->journal;

	if (journal_usable(journal) &&
	    (journal->synced == journal->end || fdatasync(journal->fd) == 0))
		journal->synced = journal->end;
	else if (!journal_replace(journal, &receipts->ledger, error))
		return false;
	receipts->syncer.synced_sequence = receipts->syncer.last_sequence;
	return true;
}

static bool
sync_and_seal(struct receipts *receipts, struct mg_error *error)
{
	struct journal *journal = &receipts->journal;
	struct ledger *ledger = &receipts->ledger;

	if (!sync_now(receipts, error) ||
	    (syncer_end_covers(receipts) && !sync_now(receipts, error)))
		return false;
	if (!receipts->uses.embedded || journal->end / JOURNAL_RECORD_SIZE > RECORDS_LEFT_BEHIND) {
		mover_finish(receipts);
		if (!receipts->mover.failing && !journal_replace(journal, ledger, error))
			return false;
	}
	/* The seal needs no sync: without it, the next start only does more work. */
	journal_append(journal, (struct journal_record){ .kind = JOURNAL_SEAL });
	return true;
}

void
receipts_close(struct receipts *receipts)
{
	struct mg_error error;

	if (receipts == NULL || receipts->closing)
		return;
	stop_threads(receipts);
	journal_abandon();
	if (receipts->needs_seal && !sync_and_seal(receipts, &error))
		log_event("receipts-failed", "%s", error.message);
	release(receipts);
}
