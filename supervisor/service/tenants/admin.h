/* supervisor/service/tenants/admin.h: the old calls of server.c, in terms of the new. */
#pragma once
#include "supervisor/server.h"
#include "supervisor/service/tenants/creation.h"
#include "supervisor/service/tenants/jobs.h"

static struct admin old_admin;

static void
old_ended(void *engine, const struct mg_id *credential)
{
	engine_revoke(engine, credential);
}

static bool
auth_open(struct server *s, struct mg_error *error)
{
	s->auth = auth_load(
	    &(struct auth_uses){ s->base, s->catalog, s->embedded, old_ended, &s->engine }, error);
	old_admin = (struct admin){ &s->engine, s->catalog, s->auth, s->service.cursors };
	s->service.admin = &old_admin;
	return s->auth != NULL;
}

#define catalog_open(s, error) \
	catalog_load(&(s)->catalog, \
	    &(struct catalog_uses){ (s)->base, &(s)->config.settings, (s)->engine.receipts, \
		tenant_add_row, &(s)->engine }, \
	    error)
#define catalog_close(s) catalog_finish((s)->catalog)
#define auth_close(s) auth_free((s)->auth)
#define auth_read_token_file(s, error) auth_reload((s)->auth, error)
#define admin_keep_strings(tenant) admin_keep_strings(&old_admin, tenant)
