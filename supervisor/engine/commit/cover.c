#include "supervisor/engine/commit/cover.h"

#include <bsd/string.h>
#include <stdlib.h>

#include "protocol/system/fault.h"
#include "supervisor/base/ids.h"
#include "supervisor/engine/commit/intent.h"
#include "supervisor/engine/tenant/close.h"
#include "supervisor/store/receipts/clock.h"

#define SHARED_BYTES 8 /* of the ids */
/* After a crash, each open cover costs its tenant a reconciliation. So they are not kept for long.
 */
#define IDLE_MS 2000

struct cover {
	struct receipt_entry entry;
	struct tenant *tenant;
	bool synced;
};

struct covers {
	struct tenant *tenant;
	struct cover *current;
	int open; /* that one, and those whose outcome is not yet synced */
	int64_t used_ns;
	struct event idle;
};

static void
settle_current(struct covers *own)
{
	struct cover *cover = own->current;

	own->current = NULL;
	event_del(&own->idle);
	receipts_settle(own->tenant->engine->receipts, &cover->entry);
}

static void
on_intended(struct receipt_entry *entry, const struct mg_error *error)
{
	struct cover *cover = CONTAINER_OF(entry, struct cover, entry);
	struct covers *own = cover->tenant->covers;

	cover->synced = error == NULL;
	if (error != NULL && own->current == cover)
		settle_current(own);
}

static void
on_durable(struct receipt_entry *entry)
{
	struct cover *cover = CONTAINER_OF(entry, struct cover, entry);

	cover->tenant->covers->open--;
	tenant_check_closed(cover->tenant);
	tenant_unref(cover->tenant);
	free(cover);
}

/* Without memory, each write waits for the sync of its own intent. */
static void
begin(struct covers *own)
{
	struct tenant *tenant = own->tenant;
	struct receipts *receipts = tenant->engine->receipts;
	struct cover *cover = own->current = malloc(sizeof *cover);

	if (cover == NULL)
		return;
	*cover = (struct cover){ .tenant = tenant_ref(tenant),
		.entry = { .record = { .intent = id_fresh(),
			       .tenant = tenant->id,
			       .time_us = clock_now_us(receipts),
			       .cover = true },
		    .intended = on_intended,
		    .durable = on_durable } };
	strlcpy(cover->entry.record.tenant_name, tenant->name, MG_NAME_SIZE);
	own->open++;
	receipts_intend(receipts, &cover->entry, false);
	timer_after_ms(&own->idle, IDLE_MS);
}

static bool
is_idle(const struct covers *own)
{
	return mg_now_ns() - own->used_ns >= IDLE_MS * MG_NS_PER_MS;
}

void
cover_take(struct tenant *tenant, struct receipt_entry *entry)
{
	struct covers *own = tenant->covers;

	if (own->current == NULL && own->used_ns != 0 && !is_idle(own))
		begin(own);
	own->used_ns = mg_now_ns();
	entry->covered = own->current != NULL && own->current->synced && !mg_fault("cover");
	if (entry->covered)
		memcpy(&entry->record.intent, &own->current->entry.record.intent, SHARED_BYTES);
}

bool
cover_end(struct tenant *tenant)
{
	struct covers *own = tenant->covers;

	if (own->current != NULL && intents_open(tenant) == 0)
		settle_current(own);
	return own->open == 0;
}

EVENT_CALLBACK(on_idle, arg)
{
	struct covers *own = arg;

	timer_after_ms(&own->idle, IDLE_MS / 2);
	if (is_idle(own))
		cover_end(own->tenant);
}

struct covers *
covers_new(struct tenant *tenant)
{
	struct covers *own = calloc(1, sizeof *own);

	if (own == NULL)
		return NULL;
	own->tenant = tenant;
	evtimer_assign(&own->idle, tenant->engine->base, on_idle, own);
	return own;
}

bool
cover_rebuild(
    const struct receipt_record *cover, const struct mg_marker *marker, struct receipt_record *out)
{
	const struct mg_writer *writer = &marker->writer;

	if (memcmp(&writer->intent, &cover->intent, SHARED_BYTES) != 0)
		return false;
	*out = (struct receipt_record){ .owner = writer->owner,
		.tenant = cover->tenant,
		.key = writer->key,
		.fingerprint = marker->fingerprint,
		.status = { .id = writer->query_id, .receipt = marker->receipt } };
	memcpy(out->tenant_name, cover->tenant_name, sizeof out->tenant_name);
	mg_status_end(&out->status, MG_SERVER_RESTARTED);
	return true;
}
