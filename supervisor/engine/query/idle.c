#include "supervisor/engine/query/idle.h"

#include <bsd/string.h>

#include "supervisor/process/shm_table.h"

void
idle_show(struct idle_entry *shown, const struct session_view *session)
{
	struct shm_table *table = session->tenant->engine->table;
	struct mg_index_entry entry;
	struct mg_block *block;
	struct mg_error ignored;

	if (shown->generation != 0 || !shm_table_take_entry(table, &shown->place, &ignored))
		return;
	shown->generation = shm_table_generation(table);
	entry = (struct mg_index_entry){ .generation = shown->generation,
		.started_ns = session->transaction_ns,
		.deadline_ns = session->expires_ns,
		.pid = session->pid,
		.block = MG_PART_LOBBY,
		.grace_ms = (uint32_t)session->tenant->settings.session_cancel_grace,
		.turn = session->holds_turn ? MG_TURN_HELD : MG_TURN_NONE,
		.in_session = true };
	memcpy(entry.id, session->id->bytes, sizeof entry.id);
	strlcpy(entry.tenant, session->tenant->name, sizeof entry.tenant);
	strlcpy(entry.owner, session->owner->name, sizeof entry.owner);
	block = shm_table_lobby_block(table, shown->place);
	mg_block_open(
	    block, entry.generation, entry.deadline_ns, MG_EXECUTING, &(struct mg_receipt){ 0 });
	block->progress.fingerprint = session->statement;
	strlcpy(block->progress.operation, MG_IDLE_OPERATION, sizeof block->progress.operation);
	shm_table_publish(table, shown->place, &entry);
}

bool
idle_hide(struct idle_entry *shown, struct engine *engine)
{
	struct mg_word word;

	if (shown->generation == 0)
		return false;
	word =
	    mg_block_close(shm_table_lobby_block(engine->table, shown->place), shown->generation);
	shm_table_return_entry(engine->table, shown->place);
	shown->generation = 0;
	return word.poison != MG_REASON_NONE;
}
