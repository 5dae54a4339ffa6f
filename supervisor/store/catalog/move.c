#include "supervisor/store/catalog/move.h"

#include <bsd/string.h>
#include <stdlib.h>

#define COLUMNS "tenant, state, move, ticket, returning_here, peer"

#define AS_NAME(id, name, phrase) [id] = (name),
#define AS_PHRASE(id, name, phrase) [id] = (phrase),
static const char *const names[NMOVE_STATES] = { MOVE_STATES(AS_NAME) };
static const char *const phrases[NMOVE_STATES] = { MOVE_STATES(AS_PHRASE) };

const char *
move_state_name(const struct tenant *tenant)
{
	if (tenant->move != NULL)
		return names[tenant->move->state];
	return tenant->suspended ? "suspended" : "active";
}

static bool
refuse(const char *name, const struct move *move, struct mg_error *error)
{
	return mg_fail(error, MG_TENANT_SUSPENDED, "tenant \"%s\" %s %s", name,
	    phrases[move->state], move->peer);
}

bool
move_check(const struct tenant *tenant, struct mg_error *error)
{
	return tenant->move == NULL || refuse(tenant->name, tenant->move, error);
}

static bool
read_row(struct move *move, sqlite3_stmt *row, struct mg_error *error)
{
	*move = (struct move){ .id = catalog_id(row, 2),
		.ticket = catalog_id(row, 3),
		.returning = sqlite3_column_int(row, 4) != 0 };
	strlcpy(move->peer, catalog_text(row, 5), sizeof move->peer);
	for (move->state = MOVE_LEAVING; move->state < NMOVE_STATES; move->state++)
		if (strcmp(names[move->state], catalog_text(row, 1)) == 0)
			return true;
	return mg_fail(error, MG_QUERY_FAILED,
	    "the move of tenant %s in " CATALOG_FILE " is damaged", catalog_text(row, 0));
}

static bool
refuse_row(void *arg, sqlite3_stmt *row, struct mg_error *error)
{
	struct move move;

	(void)arg;
	return read_row(&move, row, error) && refuse(catalog_text(row, 6), &move, error);
}

bool
move_check_row(const struct mg_id *tenant, sqlite3 *db, struct mg_error *error)
{
	return catalog_each(db, refuse_row, NULL, error,
	    "SELECT " COLUMNS ", name FROM moves JOIN tenants ON id = tenant WHERE id = %Q",
	    mg_id_format(tenant).text);
}

static bool
load_row(void *server, sqlite3_stmt *row, struct mg_error *error)
{
	struct mg_id id = catalog_id(row, 0);
	struct tenant *tenant = tenant_find_id(server, &id);

	if (tenant == NULL)
		return true;
	if ((tenant->move = malloc(sizeof *tenant->move)) == NULL)
		return mg_fail(error, MG_QUERY_FAILED, "out of memory");
	return read_row(tenant->move, row, error);
}

bool
moves_load(struct server *server, sqlite3 *db, struct mg_error *error)
{
	return catalog_each(db, load_row, server, error, "SELECT " COLUMNS " FROM moves");
}

bool
move_save(const struct move *move, const struct mg_id *tenant, sqlite3 *db, struct mg_error *error)
{
	if (move->state == MOVE_NONE)
		return catalog_exec(
		    db, error, "DELETE FROM moves WHERE tenant = %Q", mg_id_format(tenant).text);
	return catalog_exec(db, error,
	    "REPLACE INTO moves(" COLUMNS ") VALUES(%Q, %Q, %Q, %Q, %d, %Q)",
	    mg_id_format(tenant).text, names[move->state], mg_id_format(&move->id).text,
	    mg_id_format(&move->ticket).text, move->returning, move->peer);
}
