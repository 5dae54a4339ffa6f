#include "supervisor/store/catalog/move.h"

#include <bsd/string.h>
#include <stdlib.h>

#define COLUMNS "tenant, state, move, ticket, returning_here, peer"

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

static bool
read_row(struct move *move, sqlite3_stmt *row, struct mg_error *error)
{
	*move = (struct move){ .id = catalog_id(row, 2),
		.ticket = catalog_id(row, 3),
		.returning = sqlite3_column_int(row, 4) != 0 };
	strlcpy(move->peer, catalog_text(row, 5), sizeof move->peer);
	for (move->state = MOVE_LEAVING; move->state < NMOVE_STATES; move->state++)
		if (strcmp(move_state_names[move->state], catalog_text(row, 1)) == 0)
			return true;
	return mg_fail(error, MG_QUERY_FAILED,
	    "the move of tenant %s in " CATALOG_FILE " is damaged", catalog_text(row, 0));
}

static bool
refuse_row(void *arg, sqlite3_stmt *row, struct mg_error *error)
{
	struct move move;

	(void)arg;
	return read_row(&move, row, error) && move_refuse(&move, catalog_text(row, 6), error);
}

bool
move_check_row(const struct mg_id *tenant, sqlite3 *db, struct mg_error *error)
{
	return catalog_each(db, refuse_row, NULL, error,
	    "SELECT " COLUMNS ", name FROM moves JOIN tenants ON id = tenant WHERE id = %Q",
	    mg_id_format(tenant).text);
}

struct loading {
	void (*found)(void *arg, const struct mg_id *tenant, struct move *);
	void *arg;
};

static bool
load_row(void *arg, sqlite3_stmt *row, struct mg_error *error)
{
	const struct loading *loading = arg;
	struct mg_id id = catalog_id(row, 0);
	struct move *move = malloc(sizeof *move);

	if (move == NULL || !read_row(move, row, error)) {
		free(move);
		return move != NULL ? false : mg_fail(error, MG_QUERY_FAILED, "out of memory");
	}
	loading->found(loading->arg, &id, move);
	return true;
}

bool
moves_load(sqlite3 *db, void (*found)(void *, const struct mg_id *, struct move *), void *arg,
    struct mg_error *error)
{
	return catalog_each(
	    db, load_row, &(struct loading){ found, arg }, error, "SELECT " COLUMNS " FROM moves");
}

bool
move_save(const struct move *move, const struct mg_id *tenant, sqlite3 *db, struct mg_error *error)
{
	if (move->state == MOVE_NONE)
		return catalog_exec(
		    db, error, "DELETE FROM moves WHERE tenant = %Q", mg_id_format(tenant).text);
	return catalog_exec(db, error,
	    "REPLACE INTO moves(" COLUMNS ") VALUES(%Q, %Q, %Q, %Q, %d, %Q)",
	    mg_id_format(tenant).text, move_state_names[move->state], mg_id_format(&move->id).text,
	    mg_id_format(&move->ticket).text, move->returning, move->peer);
}
