/* supervisor/store/receipts/syncer.c: appending intents and outcomes, and syncing them in groups.
 * One task is under way at a time. It serves every intent that was waiting when it began. When the
 * file is missing, has failed or has grown, installing a new one takes the place of that sync. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/system/fault.h"
#include "supervisor/base/log.h"
#include "supervisor/base/timer.h"
#include "supervisor/store/receipts/copy.h"
#include "supervisor/store/receipts/store.h"

#define SYNC_DELAY_MS 900 /* for what nobody has asked to hurry */
#define RETRY_DELAY_MS 250

void
syncer_kick(struct receipts *receipts)
{
	if (!receipts->closing)
		event_active(receipts->syncer.kick, 0, 0);
}

static uint64_t
append(struct receipts *receipts, struct journal_record record)
{
	receipts->needs_seal = true;
	journal_append(&receipts->journal, record);
	journal_append(&receipts->successor, record);
	receipts_copy_record(receipts->uses.log, &record);
	return ++receipts->syncer.last_sequence;
}

/* An outcome that is not kept still closes its intent in the file. */
static uint64_t
close_intent(struct receipts *receipts, struct receipt_entry *entry, bool keep)
{
	struct ledger_item *item = entry->item;
	struct journal_record record = { .kind = JOURNAL_OUTCOME,
		.receipt = keep ? entry->record : item->record };
	uint64_t sequence;

	record.receipt.intent = item->record.intent;
	record.stamp = keep ? ledger_next_stamp(&receipts->ledger, clock_now_us(receipts)) : 0;
	sequence = append(receipts, record);
	ledger_settle(&receipts->ledger, item, &record.receipt, record.stamp);
	if (keep) {
		item->sequence = sequence;
		item->intent_unsynced =
		    !entry->answered || entry->intent_sequence > receipts->syncer.synced_sequence;
	}
	entry->item = NULL;
	timer_ensure_ms(receipts->syncer.deadline, SYNC_DELAY_MS);
	if (!journal_usable(&receipts->journal))
		syncer_kick(receipts);
	return sequence;
}

bool
receipts_intend(struct receipts *receipts, struct receipt_entry *entry, bool check_id)
{
	struct receipt_search search = { .scope = {
					     entry->record.status.id, entry->record.tenant } };

	if (check_id)
		ledger_search(&receipts->ledger, &search);
	entry->item = NULL;
	entry->intent_sequence = entry->sequence = 0;
	entry->checked_id = entry->record.status.id;
	entry->check_id = check_id;
	entry->answered = entry->settled = false;
	entry->refusal = INTENT_NOT_REFUSED;
	if (search.match != MATCH_NONE)
		entry->refusal = INTENT_ID_USED;
	else if (check_id && mover_refuses_date(receipts, &entry->record))
		entry->refusal = INTENT_ID_DATED_AHEAD;
	else if (!mover_has_room(receipts))
		entry->refusal = INTENT_BACKLOG_FULL;
	else if ((entry->item = ledger_intend(&receipts->ledger, &entry->record)) == NULL)
		entry->refusal = INTENT_NO_MEMORY;
	else
		entry->item->sequence = entry->intent_sequence =
		    append(receipts, ledger_item_record(entry->item));
	timer_ensure_ms(receipts->syncer.deadline, SYNC_DELAY_MS);
	entry->covered &= entry->item != NULL && journal_usable(&receipts->journal);
	if (!entry->covered) {
		STAILQ_INSERT_TAIL(&receipts->syncer.intents, entry, intent_link);
	} else if (check_id && receipts->has_history) {
		STAILQ_INSERT_TAIL(&receipts->syncer.unchecked, entry, intent_link);
		syncer_kick(receipts);
	} else {
		entry->answered = true;
	}
	return entry->answered;
}

static void
release_if_refused(struct receipts *receipts, struct receipt_entry *entry)
{
	if (entry->answered && entry->settled && entry->sequence == 0) {
		STAILQ_INSERT_TAIL(&receipts->syncer.refused, entry, outcome_link);
		syncer_kick(receipts);
	}
}

void
receipts_settle(struct receipts *receipts, struct receipt_entry *entry)
{
	bool keep;

	entry->settled = true;
	if (entry->item == NULL) {
		release_if_refused(receipts, entry);
		return;
	}
	/* After damage, the lack of a marker proves nothing. */
	keep = !entry->record.cover &&
	    (!entry->item->doubtful || mg_status_committed(&entry->record.status));
	if (!keep && !entry->record.cover)
		log_event("receipt-lost",
		    "query_id=%s tenant=%s: check the data to see if it committed",
		    mg_id_format(&entry->record.status.id).text, entry->record.tenant_name);
	entry->sequence = close_intent(receipts, entry, keep);
	STAILQ_INSERT_TAIL(&receipts->syncer.outcomes, entry, outcome_link);
}

void
receipts_hurry(struct receipts *receipts)
{
	struct syncer *syncer = &receipts->syncer;

	syncer->wanted_sequence = syncer->last_sequence;
	syncer->intents_wanted = !STAILQ_EMPTY(&syncer->intents);
	syncer_kick(receipts);
}

bool
syncer_adopt(struct receipts *receipts, const struct receipt_record *record, struct mg_error *error)
{
	struct receipt_entry entry = { .record = *record };

	if (receipts->closing)
		return mg_fail(error, MG_QUERY_FAILED, "mgd is stopping");
	entry.record.intent = mg_id_random();
	if ((entry.item = ledger_intend(&receipts->ledger, &entry.record)) == NULL)
		return mg_fail(error, MG_QUERY_FAILED, "out of memory");
	close_intent(receipts, &entry, true);
	bare_note(receipts, record);
	if (receipts->journal.fd == -1)
		receipts_hurry(receipts);
	return true;
}

bool
syncer_end_covers(struct receipts *receipts)
{
	struct ledger_item *item, *next;
	bool any = false;

	TAILQ_FOREACH_SAFE(item, &receipts->ledger.open, link, next) {
		if (!item->record.cover || item->sequence == 0)
			continue;
		close_intent(receipts, &(struct receipt_entry){ .item = item }, false);
		any = true;
	}
	return any;
}

void
syncer_await(struct receipts *receipts, struct sync_waiter *waiter)
{
	STAILQ_INSERT_TAIL(&receipts->syncer.waiters, waiter, link);
	if (receipts->closing || waiter->sequence <= receipts->syncer.synced_sequence)
		syncer_wake(receipts, receipts->closing ? ESHUTDOWN : 0);
	else
		receipts_hurry(receipts);
}

void
syncer_wake(struct receipts *receipts, int failure)
{
	struct syncer *syncer = &receipts->syncer;
	struct waiter_list waiters = STAILQ_HEAD_INITIALIZER(waiters);
	struct sync_waiter *waiter, *next;
	struct mg_error error;

	if ((errno = failure) != 0)
		mg_fail_errno(&error, "could not sync " JOURNAL_PATH);
	STAILQ_CONCAT(&waiters, &syncer->waiters);
	STAILQ_FOREACH_SAFE(waiter, &waiters, link, next) {
		if (waiter->sequence <= syncer->synced_sequence)
			waiter->done(waiter, NULL);
		else if (failure != 0)
			waiter->done(waiter, &error);
		else
			STAILQ_INSERT_TAIL(&syncer->waiters, waiter, link);
	}
}

/* On the thread. An outcome leaves the backlog only once the history has it, so between the look
 * at the backlog in receipts_intend() and this one, none is missed. A fresh id is never refused
 * for its age, or a clock that was set back would stop all writes. */
static void
check_ids(struct id_batch *batch, struct history *history)
{
	struct receipt_entry *entry;
	bool begun = false;

	if (!batch->has_history)
		return;
	STAILQ_FOREACH(entry, &batch->entries, intent_link) {
		struct receipt_search search = { .scope = {
						     entry->checked_id, entry->record.tenant } };

		if (!entry->check_id || entry->refusal != INTENT_NOT_REFUSED)
			continue;
		if (!begun)
			begun = history_begin_reads(history, &batch->error);
		if (!history_find(history, &search, &batch->error) ||
		    !history_check_age(history, &search, &batch->error))
			entry->refusal = INTENT_ID_UNCHECKED;
		else if (search.match != MATCH_NONE)
			entry->refusal = INTENT_ID_USED;
		else if (search.too_old &&
		    llabs(mg_id_date(&entry->checked_id) - batch->now_ms) > FRESH_ID_MS)
			entry->refusal = INTENT_ID_TOO_OLD;
	}
	history_end(history);
}

static void
sync_work(struct task *task)
{
	struct syncer *syncer = CONTAINER_OF(task, struct syncer, task);
	bool intents = syncer->must_sync && !STAILQ_EMPTY(&syncer->batch.entries);

	if (intents)
		mg_fault("after-intent");
	check_ids(&syncer->batch, &syncer->history);
	if (syncer->must_sync && mg_fault(intents ? "intent-sync" : "outcome-sync"))
		syncer->failure = EIO;
	else if (syncer->installing ? !journal_install(syncer->fd)
				    : syncer->must_sync && fdatasync(syncer->fd) == -1)
		syncer->failure = errno;
	else if (intents)
		mg_fault("after-intent-sync");
}

/* Returns false, with the error set, if the intent is refused or could not be synced. */
static bool
intent_granted(const struct id_batch *batch, const struct receipt_entry *entry, int failure,
    struct mg_error *error)
{
	switch (entry->refusal) {
	case INTENT_ID_USED:
		return mg_fail(error, MG_QUERY_ID_CONFLICT, ID_USED_MESSAGE);
	case INTENT_ID_TOO_OLD:
		return mg_fail(error, MG_QUERY_ID_CONFLICT,
		    "the date in this query id is older than the receipts that are kept, so the id may "
		    "have been used; use a new id, and check the client's clock");
	case INTENT_ID_DATED_AHEAD:
		return mg_fail(error, MG_QUERY_ID_CONFLICT, DATED_AHEAD_MESSAGE);
	case INTENT_ID_UNCHECKED:
		*error = batch->error;
		return false;
	case INTENT_BACKLOG_FULL:
		return mg_fail(error, MG_STORAGE_LIMIT_EXCEEDED,
		    "writes are refused until " HISTORY_PATH
		    " has taken the receipts that wait for it; "
		    "mgd's log has the cause");
	default:
		errno = entry->refusal == INTENT_NO_MEMORY ? ENOMEM : failure;
		return errno == 0 ||
		    mg_fail_errno(error, "could not record the write in " JOURNAL_PATH);
	}
}

static void
answer_intents(struct receipts *receipts, struct id_batch *batch, int failure)
{
	struct receipt_entry *entry;

	while ((entry = STAILQ_FIRST(&batch->entries)) != NULL) {
		struct mg_error error;
		bool granted = intent_granted(batch, entry, failure, &error);

		STAILQ_REMOVE_HEAD(&batch->entries, intent_link);
		if (!granted && entry->item != NULL)
			close_intent(receipts, entry, false);
		entry->answered = true;
		release_if_refused(receipts, entry);
		entry->intended(entry, granted ? NULL : &error);
	}
}

/* One whose id is still being checked holds up the others, for that long. */
static void
release_entries(struct entry_list *list, uint64_t sequence)
{
	struct receipt_entry *entry;

	while ((entry = STAILQ_FIRST(list)) != NULL && entry->sequence <= sequence &&
	    entry->answered) {
		STAILQ_REMOVE_HEAD(list, outcome_link);
		entry->durable(entry);
	}
}

static void
note_failure(struct receipts *receipts, int cause)
{
	struct syncer *syncer = &receipts->syncer;

	receipts->journal.failure = cause;
	if (syncer->failing)
		timer_after_ms(syncer->retry, RETRY_DELAY_MS);
	else
		log_event(
		    "receipts-failed", JOURNAL_PATH ": %s; starting a new file", strerror(cause));
	syncer->failing = true;
}

static void
note_success(struct receipts *receipts)
{
	struct syncer *syncer = &receipts->syncer;

	if (syncer->installing) {
		struct journal old = receipts->journal;

		receipts->journal = receipts->successor;
		receipts->successor = old;
		if (syncer->failing)
			log_event("receipts-resumed", JOURNAL_PATH " takes writes again");
		syncer->failing = false;
	}
	if (syncer->must_sync)
		receipts->journal.synced = syncer->offset;
	syncer->synced_sequence = syncer->sequence;
}

static void
sync_done(struct task *task)
{
	struct receipts *receipts = CONTAINER_OF(task, struct receipts, syncer.task);
	struct syncer *syncer = &receipts->syncer;

	if (syncer->failure != 0)
		note_failure(receipts, syncer->failure);
	else
		note_success(receipts);
	if (receipts->closing)
		return;
	if (receipts->successor.fd != -1)
		offload_close(receipts->uses.files, receipts->successor.fd);
	receipts->successor.fd = -1;
	answer_intents(receipts, &syncer->batch, syncer->failure);
	release_entries(&syncer->outcomes, syncer->synced_sequence);
	syncer_wake(receipts, syncer->failure);
	syncer->busy = false;
	mover_kick(receipts);
	syncer_kick(receipts);
}

static void
submit(struct syncer *syncer, void (*work)(struct task *), void (*done)(struct task *))
{
	syncer->busy = true;
	syncer->task = (struct task){ .work = work, .done = done };
	offload_submit(syncer->thread, &syncer->task);
}

static void
fill_batch(struct receipts *receipts, struct id_batch *batch, struct entry_list *entries)
{
	STAILQ_CONCAT(&batch->entries, entries);
	batch->has_history = receipts->has_history;
	batch->now_ms = clock_now_us(receipts) / 1000;
}

static void
check_work(struct task *task)
{
	struct receipts *receipts = CONTAINER_OF(task, struct receipts, syncer.check);

	mg_fault("covered-check");
	check_ids(&receipts->syncer.checking, &receipts->finder.history);
}

static void
check_done(struct task *task)
{
	struct receipts *receipts = CONTAINER_OF(task, struct receipts, syncer.check);

	if (receipts->closing)
		return;
	answer_intents(receipts, &receipts->syncer.checking, 0);
	release_entries(&receipts->syncer.outcomes, receipts->syncer.synced_sequence);
	syncer_kick(receipts);
}

static void
start_check(struct receipts *receipts)
{
	struct syncer *syncer = &receipts->syncer;

	fill_batch(receipts, &syncer->checking, &syncer->unchecked);
	syncer->check = (struct task){ .work = check_work, .done = check_done };
	offload_submit(receipts->finder.thread, &syncer->check);
}

static void
start_sync(struct receipts *receipts, const struct journal *journal)
{
	struct syncer *syncer = &receipts->syncer;

	fill_batch(receipts, &syncer->batch, &syncer->intents);
	syncer->intents_wanted = false;
	syncer->installing = journal == &receipts->successor;
	syncer->must_sync = syncer->installing || syncer->last_sequence > syncer->synced_sequence;
	syncer->fd = journal->fd;
	syncer->failure = 0;
	syncer->sequence = syncer->last_sequence;
	syncer->offset = journal->end;
	submit(syncer, sync_work, sync_done);
}

static void
create_work(struct task *task)
{
	struct syncer *syncer = CONTAINER_OF(task, struct syncer, task);

	syncer->fd = journal_create();
	syncer->failure = syncer->fd == -1 ? errno : 0;
}

static void
abandon_work(struct task *task)
{
	(void)task;
	journal_abandon();
}

static void
create_done(struct task *task)
{
	struct receipts *receipts = CONTAINER_OF(task, struct receipts, syncer.task);
	struct syncer *syncer = &receipts->syncer;

	receipts->successor = (struct journal){ .fd = syncer->fd, .failure = syncer->failure };
	if (receipts->closing)
		return;
	receipts->needs_seal = true;
	if (syncer->fd != -1)
		journal_begin(&receipts->successor, syncer->fd, &receipts->ledger);
	if (journal_usable(&receipts->successor)) {
		start_sync(receipts, &receipts->successor);
		return;
	}
	fill_batch(receipts, &syncer->batch, &syncer->intents);
	syncer->failure = receipts->successor.failure;
	submit(syncer, abandon_work, sync_done);
}

/* A file is replaced once it is large and mostly dead, which it is after each batch has moved. */
static bool
needs_new_file(const struct receipts *receipts)
{
	const struct journal *journal = &receipts->journal;
	uint64_t written = journal->end / JOURNAL_RECORD_SIZE;
	uint64_t needed = receipts->ledger.open_count + receipts->ledger.backlog_count;

	if (journal->failure != 0)
		return true;
	if (journal->fd == -1)
		return !STAILQ_EMPTY(&receipts->syncer.intents) ||
		    receipts->syncer.wanted_sequence > receipts->syncer.synced_sequence;
	return written >= 2 * BATCH_SIZE && written >= 4 * needed;
}

EVENT_CALLBACK(advance, arg)
{
	struct receipts *receipts = arg;
	struct syncer *syncer = &receipts->syncer;

	release_entries(&syncer->refused, 0);
	if (!STAILQ_EMPTY(&syncer->unchecked) && STAILQ_EMPTY(&syncer->checking.entries))
		start_check(receipts);
	if (syncer->busy || (syncer->failing && evtimer_pending(syncer->retry, NULL)))
		return;
	if (receipts->journal.failure != 0 && !syncer->failing)
		note_failure(receipts, receipts->journal.failure);
	if (needs_new_file(receipts))
		submit(syncer, create_work, create_done);
	else if (syncer->intents_wanted || syncer->wanted_sequence > syncer->synced_sequence)
		start_sync(receipts, &receipts->journal);
}

EVENT_CALLBACK(on_deadline, arg)
{
	struct receipts *receipts = arg;

	receipts_hurry(receipts);
}

bool
syncer_start(struct receipts *receipts)
{
	struct syncer *syncer = &receipts->syncer;
	struct event_base *base = receipts->uses.base;

	STAILQ_INIT(&syncer->intents);
	STAILQ_INIT(&syncer->outcomes);
	STAILQ_INIT(&syncer->refused);
	STAILQ_INIT(&syncer->batch.entries);
	STAILQ_INIT(&syncer->unchecked);
	STAILQ_INIT(&syncer->checking.entries);
	STAILQ_INIT(&syncer->waiters);
	return (syncer->kick = evtimer_new(base, advance, receipts)) != NULL &&
	    (syncer->retry = evtimer_new(base, advance, receipts)) != NULL &&
	    (syncer->deadline = evtimer_new(base, on_deadline, receipts)) != NULL &&
	    (syncer->thread = offload_new(base, "receipt-sync", 0)) != NULL;
}
