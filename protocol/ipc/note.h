/* protocol/ipc/note.h: what a worker tells mgd about a statement beside its tally: a text that mgd
 * does not have, before the statement runs; or a cost for which the tally has no more room.
 * The payload is the text without values, the plan and the advice, one after the other. The last
 * two are lines, each with its newline. */
#pragma once
#include "shm/tally.h"

#define MG_NOTE_SQL_MAX 4096
#define MG_NOTE_PLAN_MAX 2048
#define MG_NOTE_ADVICE_MAX 1024

enum mg_note_plan {
	MG_NOTE_UNPLANNED, /* none was asked for */
	MG_NOTE_PLANNED, /* the plan and advice, even if empty, replace the earlier ones */
	MG_NOTE_PLAN_FAILED,
};

struct mg_note {
	struct mg_cost cost; /* with a text, all but the fingerprint is 0 */
	uint32_t sql_length, plan_length, advice_length;
	uint32_t plan; /* enum mg_note_plan */
};
