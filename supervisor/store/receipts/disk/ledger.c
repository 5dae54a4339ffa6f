#include "supervisor/store/receipts/disk/ledger.h"

#include <stdlib.h>
#include <sys/param.h>

/* Open passages go by intent; outcomes by query id, then by stamp. No tree holds both. */
static int
compare(const struct passage *a, const struct passage *b)
{
	int order;

	if (a->stamp == 0)
		return mg_id_compare(&a->record.intent, &b->record.intent);
	order = mg_id_compare(&a->record.status.id, &b->record.status.id);
	return order != 0 ? order : (a->stamp > b->stamp) - (a->stamp < b->stamp);
}

RB_GENERATE_INTERNAL(passage_tree, passage, node, compare, __attribute__((unused)) static)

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
	struct passage *passage, *next;

	TAILQ_CONCAT(&ledger->backlog, &ledger->open, link);
	TAILQ_FOREACH_SAFE(passage, &ledger->backlog, link, next)
		free(passage);
	ledger_init(ledger);
}

int64_t
ledger_next_stamp(struct ledger *ledger, int64_t now_us)
{
	ledger->last_stamp = MAX(ledger->last_stamp + 1, now_us);
	return ledger->last_stamp;
}

struct passage *
ledger_intend(struct ledger *ledger, const struct receipt_record *record)
{
	struct passage *passage = malloc(sizeof *passage), *twin;

	if (passage == NULL)
		return NULL;
	*passage = (struct passage){ .record = *record };
	passage->record.status = (struct mg_status){ .id = record->status.id };
	if ((twin = RB_INSERT(passage_tree, &ledger->open_by_intent, passage)) != NULL) {
		free(passage);
		return twin;
	}
	TAILQ_INSERT_TAIL(&ledger->open, passage, link);
	ledger->open_count++;
	return passage;
}

void
ledger_settle(struct ledger *ledger, struct passage *passage, const struct receipt_record *outcome,
    int64_t stamp)
{
	RB_REMOVE(passage_tree, &ledger->open_by_intent, passage);
	TAILQ_REMOVE(&ledger->open, passage, link);
	ledger->open_count--;
	if (stamp == 0) {
		free(passage);
		return;
	}
	*passage = (struct passage){ .record = *outcome, .stamp = stamp };
	RB_INSERT(passage_tree, &ledger->backlog_by_id, passage);
	TAILQ_INSERT_TAIL(&ledger->backlog, passage, link);
	ledger->backlog_count++;
}

void
ledger_forget(struct ledger *ledger, size_t count)
{
	struct passage *passage, *next;

	ledger->backlog_count -= count;
	TAILQ_FOREACH_SAFE(passage, &ledger->backlog, link, next) {
		if (count-- == 0)
			break;
		ledger->moved = passage->stamp;
		RB_REMOVE(passage_tree, &ledger->backlog_by_id, passage);
		TAILQ_REMOVE(&ledger->backlog, passage, link);
		free(passage);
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
	struct passage first = { .record.status.id = search->scope.id, .stamp = 1 };
	uint64_t ticket = 0;

	for (struct passage *passage = RB_NFIND(passage_tree, &ledger->backlog_by_id, &first);
	     passage != NULL && mg_id_equal(&passage->record.status.id, &search->scope.id);
	     passage = RB_NEXT(passage_tree, &ledger->backlog_by_id, passage)) {
		search_consider(search, &passage->record, false);
		if (mg_id_equal(&search->record.intent, &passage->record.intent))
			ticket = passage->unbacked ? passage->ticket : 0;
	}
	return ticket;
}

bool
ledger_replay(struct ledger *ledger, const struct slot *slot)
{
	const struct passage *newest = TAILQ_LAST(&ledger->backlog, passage_list);
	struct passage *passage;

	if (slot->kind == SLOT_SEAL)
		return true;
	/* For an outcome this finds its intent, or stands in for one that an earlier file had. */
	if ((passage = ledger_intend(ledger, &slot->record)) == NULL)
		return false;
	passage->doubtful = slot->doubtful;
	if (slot->kind == SLOT_OUTCOME) {
		bool in_order = slot->stamp > (newest != NULL ? newest->stamp : 0);

		ledger_settle(ledger, passage, &slot->record, in_order ? slot->stamp : 0);
		ledger->last_stamp = MAX(ledger->last_stamp, slot->stamp);
	}
	return true;
}

struct slot
passage_slot(const struct passage *passage)
{
	return (struct slot){ .kind = passage->stamp == 0 ? SLOT_INTENT : SLOT_OUTCOME,
		.doubtful = passage->doubtful,
		.stamp = passage->stamp,
		.record = passage->record };
}
