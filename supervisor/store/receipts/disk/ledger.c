#include "supervisor/store/receipts/disk/ledger.h"

#include <stdlib.h>
#include <sys/param.h>

/* Open items go by intent; outcomes by query id, then by stamp. No tree holds both. */
static int
compare(const struct ledger_item *a, const struct ledger_item *b)
{
	int order;

	if (a->stamp == 0)
		return mg_id_compare(&a->record.intent, &b->record.intent);
	order = mg_id_compare(&a->record.status.id, &b->record.status.id);
	return order != 0 ? order : (a->stamp > b->stamp) - (a->stamp < b->stamp);
}

RB_GENERATE_INTERNAL(ledger_tree, ledger_item, node, compare, __attribute__((unused)) static)

void
ledger_init(struct ledger *ledger)
{
	*ledger = (struct ledger){ 0 };
	TAILQ_INIT(&ledger->open);
	TAILQ_INIT(&ledger->backlog);
}

void
ledger_free(struct ledger *ledger)
{
	struct ledger_item *item, *next;

	TAILQ_CONCAT(&ledger->backlog, &ledger->open, link);
	TAILQ_FOREACH_SAFE(item, &ledger->backlog, link, next)
		free(item);
	ledger_init(ledger);
}

int64_t
ledger_next_stamp(struct ledger *ledger, int64_t now_us)
{
	ledger->last_stamp = MAX(ledger->last_stamp + 1, now_us);
	return ledger->last_stamp;
}

struct ledger_item *
ledger_intend(struct ledger *ledger, const struct receipt_record *record)
{
	struct ledger_item *item = malloc(sizeof *item), *twin;

	if (item == NULL)
		return NULL;
	*item = (struct ledger_item){ .record = *record };
	item->record.status = (struct mg_status){ .id = record->status.id };
	if ((twin = RB_INSERT(ledger_tree, &ledger->open_by_intent, item)) != NULL) {
		free(item);
		return twin;
	}
	TAILQ_INSERT_TAIL(&ledger->open, item, link);
	ledger->open_count++;
	return item;
}

void
ledger_settle(struct ledger *ledger, struct ledger_item *item, const struct receipt_record *outcome,
    int64_t stamp)
{
	RB_REMOVE(ledger_tree, &ledger->open_by_intent, item);
	TAILQ_REMOVE(&ledger->open, item, link);
	ledger->open_count--;
	if (stamp == 0) {
		free(item);
		return;
	}
	*item = (struct ledger_item){ .record = *outcome, .stamp = stamp };
	RB_INSERT(ledger_tree, &ledger->backlog_by_id, item);
	TAILQ_INSERT_TAIL(&ledger->backlog, item, link);
	ledger->backlog_count++;
}

void
ledger_forget(struct ledger *ledger, size_t count)
{
	struct ledger_item *item, *next;

	ledger->backlog_count -= count;
	TAILQ_FOREACH_SAFE(item, &ledger->backlog, link, next) {
		if (count-- == 0)
			break;
		ledger->moved = item->stamp;
		RB_REMOVE(ledger_tree, &ledger->backlog_by_id, item);
		TAILQ_REMOVE(&ledger->backlog, item, link);
		free(item);
	}
}

void
search_consider(struct receipt_search *search, const struct receipt_record *record, bool earlier)
{
	enum id_match match = scope_match(&search->scope, &record->tenant, &record->owner);

	if (!mg_id_equal(&record->status.id, &search->scope.id) || match == MATCH_NONE ||
	    match < search->match)
		return;
	if (match > search->match) {
		search->ambiguous = false;
	} else if (!mg_id_equal(&record->tenant, &search->record.tenant)) {
		search->ambiguous = true;
		return;
	} else if (earlier ? outcome_displaces(&search->record, record)
			   : !outcome_displaces(record, &search->record)) {
		return;
	}
	search->match = match;
	search->record = *record;
}

uint64_t
ledger_search(struct ledger *ledger, struct receipt_search *search)
{
	struct ledger_item first = { .record.status.id = search->scope.id, .stamp = 1 };
	uint64_t sequence = 0;

	for (struct ledger_item *item = RB_NFIND(ledger_tree, &ledger->backlog_by_id, &first);
	     item != NULL && mg_id_equal(&item->record.status.id, &search->scope.id);
	     item = RB_NEXT(ledger_tree, &ledger->backlog_by_id, item)) {
		search_consider(search, &item->record, false);
		if (mg_id_equal(&search->record.intent, &item->record.intent))
			sequence = item->intent_unsynced ? item->sequence : 0;
	}
	return sequence;
}

bool
ledger_replay(struct ledger *ledger, const struct journal_record *record)
{
	const struct ledger_item *newest = TAILQ_LAST(&ledger->backlog, ledger_list);
	struct ledger_item *item;

	if (record->kind == JOURNAL_SEAL)
		return true;
	/* For an outcome this finds its intent, or stands in for one that an earlier file had. */
	if ((item = ledger_intend(ledger, &record->receipt)) == NULL)
		return false;
	item->doubtful = record->doubtful;
	if (record->kind == JOURNAL_OUTCOME) {
		bool in_order = record->stamp > (newest != NULL ? newest->stamp : 0);

		ledger_settle(ledger, item, &record->receipt, in_order ? record->stamp : 0);
		ledger->last_stamp = MAX(ledger->last_stamp, record->stamp);
	}
	return true;
}

struct journal_record
ledger_item_record(const struct ledger_item *item)
{
	return (struct journal_record){ .kind = item->stamp == 0 ? JOURNAL_INTENT : JOURNAL_OUTCOME,
		.doubtful = item->doubtful,
		.stamp = item->stamp,
		.receipt = item->record };
}
