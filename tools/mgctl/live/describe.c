/* A sighting as JSON. */
#include "protocol/api/json.h"
#include "protocol/api/status.h"
#include "protocol/text/fingerprint.h"
#include "shm/clock.h"
#include "tools/mgctl/frame/report.h"
#include "tools/mgctl/live/memory.h"

static json_t *
claim(uint64_t value)
{
	return json_integer(value > MG_JSON_MAX_SAFE ? MG_JSON_MAX_SAFE : (json_int_t)value);
}

static json_t *
ms_between(int64_t from_ns, int64_t to_ns)
{
	return claim(to_ns > from_ns ? ((uint64_t)to_ns - (uint64_t)from_ns) / MG_NS_PER_MS : 0);
}

static const char *
turn_name(uint8_t turn)
{
	return turn == MG_TURN_HELD ? "held" : turn == MG_TURN_AWAITED ? "awaited" : NULL;
}

static const char *
state_name(const struct sighting *seen)
{
	if (!seen->word.open)
		return "unknown";
	return mg_state_names[mg_query_state(seen->word, seen->entry.turn, &seen->receipt)];
}

static json_t *
describe_receipt(const struct mg_receipt *receipt)
{
	bool committed = receipt->committed_statements > 0;

	return json_pack("{sb sI so so so sI sI}", "committed", committed, "committed_statements",
	    (json_int_t)receipt->committed_statements, "last_commit_epoch_text",
	    committed ? json_sprintf("%" PRIu64, receipt->epoch) : json_null(),
	    "first_commit_statement_index",
	    committed ? claim(receipt->first_commit_index) : json_null(),
	    "last_commit_statement_index",
	    committed ? claim(receipt->last_commit_index) : json_null(), "completed_statements",
	    (json_int_t)receipt->completed_statements, "statement_index",
	    (json_int_t)receipt->statement_index);
}

static void
add_rest(json_t *row, const struct sighting *seen)
{
	const struct mg_progress *progress = &seen->block.progress;
	bool open = seen->word.open;

	json_object_set_new(
	    row, "phase", json_string(open ? mg_state_names[seen->word.phase] : "unknown"));
	json_object_set_new(row, "poisoned", json_boolean(seen->word.poison != MG_REASON_NONE));
	json_object_set_new(
	    row, "cancellation_reason", json_string(mg_reason_names[seen->word.poison]));
	json_object_set_new(row, "bytes", claim(progress->bytes));
	json_object_set_new(row, "planning_ns", claim(progress->planning_ns));
	json_object_set_new(row, "execution_ns", claim(progress->execution_ns));
	json_object_set_new(row, "serialization_ns", claim(progress->serialization_ns));
	json_object_set_new(
	    row, "timeout_ms", ms_between(seen->entry.started_ns, seen->entry.deadline_ns));
	json_object_set_new(row, "grace_ms", claim(seen->entry.grace_ms));
	json_object_set_new(
	    row, "receipt", seen->has_receipt ? describe_receipt(&seen->receipt) : json_null());
	json_object_set_new(row, "block",
	    json_pack("{so so so so so so}", "version", claim(seen->block.version), "slot",
		claim(seen->slot), "segment",
		seen->entry.block == MG_PART_LOBBY ? json_string("lobby")
						   : claim(seen->entry.block),
		"generation", claim(seen->entry.generation), "receipt_seq",
		claim(seen->block.receipt_seq), "deadline_ns",
		json_sprintf("%" PRId64, (int64_t)seen->block.deadline_ns)));
}

json_t *
sighting_describe(const struct sighting *seen, bool every_field)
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
	    seen->has_receipt ? claim(seen->receipt.committed_statements) : json_null(), //
	    "steps", claim(progress->steps), //
	    "rows", claim(progress->rows), //
	    "memory_bytes", claim(progress->memory), //
	    "write_turn", turn_name(entry->turn), //
	    "held_back", entry->held_back, //
	    "in_session", entry->in_session, //
	    "internal", entry->internal));
	if (every_field)
		add_rest(row, seen);
	return row;
}
