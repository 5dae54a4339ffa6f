/* A live query as JSON. */
#include "protocol/api/envelope.h"
#include "protocol/api/json.h"
#include "protocol/text/fingerprint.h"
#include "shm/clock.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/live/memory.h"

/* A worker can write any value, so it is capped at what JSON holds exactly. */
static json_t *
counter(uint64_t value)
{
	return json_integer(value > MG_JSON_MAX_SAFE ? MG_JSON_MAX_SAFE : (json_int_t)value);
}

static json_t *
ms_between(int64_t from_ns, int64_t to_ns)
{
	return counter(to_ns > from_ns ? ((uint64_t)to_ns - (uint64_t)from_ns) / MG_NS_PER_MS : 0);
}

static const char *
turn_name(uint8_t turn)
{
	return turn == MG_TURN_HELD ? "held" : turn == MG_TURN_AWAITED ? "awaited" : NULL;
}

static const char *
state_name(const struct live_query *seen)
{
	if (!seen->word.open)
		return "unknown";
	if (seen->entry.block == MG_PART_LOBBY && seen->entry.pid != 0)
		return MG_IDLE_STATE;
	return mg_state_names[mg_query_state(seen->word, seen->entry.turn, &seen->receipt)];
}

json_t *
receipt_to_json(const struct mg_receipt *receipt)
{
	json_t *outcome = must(mg_envelope_build(
	    &(struct mg_envelope){ .body = MG_BODY_OUTCOME, .status.receipt = *receipt }));

	json_object_del(outcome, "last_commit_epoch");
	json_object_del(outcome, "serialization");
	return outcome;
}

static void
add_rest(json_t *row, const struct live_query *seen)
{
	const struct mg_progress *progress = &seen->block.progress;
	bool open = seen->word.open;

	json_object_set_new(
	    row, "phase", json_string(open ? mg_state_names[seen->word.phase] : "unknown"));
	json_object_set_new(row, "poisoned", json_boolean(seen->word.poison != MG_REASON_NONE));
	json_object_set_new(
	    row, "cancellation_reason", json_string(mg_reason_names[seen->word.poison]));
	json_object_set_new(row, "bytes", counter(progress->bytes));
	json_object_set_new(row, "planning_ns", counter(progress->planning_ns));
	json_object_set_new(row, "execution_ns", counter(progress->execution_ns));
	json_object_set_new(row, "serialization_ns", counter(progress->serialization_ns));
	json_object_set_new(
	    row, "timeout_ms", ms_between(seen->entry.started_ns, seen->entry.deadline_ns));
	json_object_set_new(row, "grace_ms", counter(seen->entry.grace_ms));
	json_object_set_new(
	    row, "receipt", seen->has_receipt ? receipt_to_json(&seen->receipt) : json_null());
	json_object_set_new(row, "block",
	    json_pack("{so so so so so so}", "version", counter(seen->block.version), "slot",
		counter(seen->number), "segment",
		seen->entry.block == MG_PART_LOBBY ? json_string("lobby")
						   : counter(seen->entry.block),
		"generation", counter(seen->entry.generation), "receipt_seq",
		counter(seen->block.receipt_seq), "deadline_ns",
		json_sprintf("%" PRId64, (int64_t)seen->block.deadline_ns)));
}

json_t *
live_query_describe(const struct live_query *seen, bool every_field)
{
	const struct mg_index_entry *entry = &seen->entry;
	const struct mg_progress *progress = &seen->block.progress;
	uint64_t fingerprint = progress->fingerprint;
	char operation[MG_OPERATION_SIZE];
	int64_t now = mg_now_ns();
	struct mg_id id;
	json_t *row;

	memcpy(id.bytes, entry->id, sizeof id.bytes);
	mg_block_operation(&seen->block, operation);
	row = must(json_pack("{so so so so ss ss? so so so so so so so ss? sb sb sb}", "query_id",
	    mg_json_id(&id), //
	    "tenant", mg_json_text(entry->tenant), //
	    "owner", mg_json_text(entry->owner), //
	    "pid", entry->pid > 0 ? json_integer(entry->pid) : json_null(), //
	    "state", state_name(seen), //
	    "operation", *operation != '\0' ? operation : NULL, //
	    "fingerprint",
	    fingerprint != 0 ? json_sprintf(MG_FINGERPRINT_FORMAT, fingerprint) : json_null(), //
	    "elapsed_ms", ms_between(entry->started_ns, now), //
	    "deadline_ms_remaining", ms_between(now, entry->deadline_ns), //
	    "committed_statements",
	    seen->has_receipt ? counter(seen->receipt.committed_statements) : json_null(), //
	    "steps", counter(progress->steps), //
	    "rows", counter(progress->rows), //
	    "memory_bytes", counter(progress->memory), //
	    "write_turn", turn_name(entry->turn), //
	    "held_back", entry->held_back, //
	    "in_session", entry->in_session, //
	    "internal", entry->internal));
	if (every_field)
		add_rest(row, seen);
	return row;
}
