#include "supervisor/engine/query/used_ids.h"

#include <sys/param.h>

#define MOST_IDS 2047 /* with the buffer's NUL, just under 32 KiB */

void
used_ids_add(struct used_ids *used, const struct mg_id *id)
{
	struct mg_id *ids = (struct mg_id *)used->ring.data, forgotten = *id;

	if (used->ring.length == MOST_IDS * sizeof *id) {
		forgotten = ids[used->oldest];
		ids[used->oldest] = *id;
		used->oldest = (used->oldest + 1) % MOST_IDS;
	} else if (mg_buffer_add(&used->ring, id, sizeof *id)) {
		return;
	}
	used->forgotten_ms = MAX(used->forgotten_ms, mg_id_date(&forgotten));
}

bool
used_ids_may_have(const struct used_ids *used, const struct mg_id *id)
{
	const struct mg_id *ids = (const struct mg_id *)used->ring.data;
	int64_t date_ms = mg_id_date(id);

	for (size_t i = 0; i < used->ring.length / sizeof *id; i++)
		if (mg_id_equal(&ids[i], id))
			return true;
	return date_ms != 0 && date_ms <= used->forgotten_ms;
}
