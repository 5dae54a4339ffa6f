#include "supervisor/store/catalog/move.h"

#include <bsd/string.h>

#include "supervisor/store/catalog/row.h"

#define AS_NAME(id, name, phrase) [id] = (name),
#define AS_PHRASE(id, name, phrase) [id] = (phrase),
const char *const move_state_names[NMOVE_STATES] = { MOVE_STATES(AS_NAME) };
static const char *const phrases[NMOVE_STATES] = { MOVE_STATES(AS_PHRASE) };

bool
move_refuse(const struct move *move, const char *name, struct mg_error *error)
{
	return mg_fail(error, MG_TENANT_SUSPENDED, "tenant \"%s\" %s %s", name,
	    phrases[move->state], move->peer);
}

bool
move_read(struct move *move, sqlite3_stmt *row, struct mg_error *error)
{
	*move = (struct move){ .id = catalog_id(row, 7),
		.ticket = catalog_id(row, 8),
		.returning = sqlite3_column_int(row, 9) != 0 };
	if (sqlite3_column_type(row, 6) == SQLITE_NULL)
		return true;
	strlcpy(move->peer, catalog_text(row, 10), sizeof move->peer);
	for (move->state = MOVE_LEAVING; move->state < NMOVE_STATES; move->state++)
		if (strcmp(move_state_names[move->state], catalog_text(row, 6)) == 0)
			return true;
	return mg_fail(error, MG_QUERY_FAILED,
	    "the move of tenant %s in " CATALOG_FILE " is damaged", catalog_text(row, 0));
}

static bool
refuse_row(void *arg, sqlite3_stmt *row, struct mg_error *error)
{
	struct move move;

	(void)arg;
	return move_read(&move, row, error) &&
	    (move.state == MOVE_NONE || move_refuse(&move, catalog_text(row, 1), error));
}

bool
move_check_row(const struct mg_id *tenant, sqlite3 *db, struct mg_error *error)
{
	return catalog_each(db, refuse_row, NULL, error, SELECT_TENANTS_AND_MOVES " WHERE id = %Q",
	    mg_id_format(tenant).text);
}

bool
move_save(const struct move *move, const struct mg_id *tenant, sqlite3 *db, struct mg_error *error)
{
	if (move->state == MOVE_NONE)
		return catalog_exec(
		    db, error, "DELETE FROM moves WHERE tenant = %Q", mg_id_format(tenant).text);
	return catalog_exec(db, error, "REPLACE INTO moves VALUES(%Q, %Q, %Q, %Q, %d, %Q)",
	    mg_id_format(tenant).text, move_state_names[move->state], mg_id_format(&move->id).text,
	    mg_id_format(&move->ticket).text, move->returning, move->peer);
}
