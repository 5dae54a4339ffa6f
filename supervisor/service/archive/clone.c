/* Cloning a tenant. The new one is made as an import is.
 * A clone that a tenant's own admin makes has that tenant as its parent. It shares the parent's
 * account, and all of a parent's clones together get the parent's max_db_size once more. */
#include <bsd/string.h>
#include <inttypes.h>
#include <sodium.h>
#include <sys/param.h>

#include "protocol/text/units.h"
#include "supervisor/service/archive/rebuild.h"
#include "supervisor/service/credentials/jobs.h"
#include "supervisor/service/job.h"
#include "supervisor/service/tenants/creation.h"
#include "supervisor/service/tenants/expiry.h"

#define MOST_CLONES 16 /* of one parent */

struct clone {
	struct creation creation;
	int64_t life_ms;
	char token[TOKEN_TEXT_SIZE];
};

static void
release(struct admin_job *job)
{
	struct clone *clone = job->state;

	json_decref(clone->creation.row.settings);
	sodium_memzero(clone->token, sizeof clone->token);
}

static void
token_made(struct admin_job *minting)
{
	struct admin_job *job = minting->arg;
	struct clone *clone = job->state;

	if (minting->error.code != MG_OK) {
		job_fail(job, minting->error.code, "the clone was made, but no token for it: %s",
		    minting->error.message);
		return;
	}
	strlcpy(clone->token, minting->token, sizeof clone->token);
	job->token = clone->token;
	job_end(job);
}

/* Its maker acts as its admin, so the token inherits the maker's budgets and expiry. */
static void
make_token(struct admin_job *job)
{
	struct admin_job *minting = admin_job_new(job->admin, &job->caller, NULL, token_made, job);

	if (minting == NULL) {
		job_fail(job, MG_OUT_OF_MEMORY, "the clone was made, but no token for it");
		return;
	}
	minting->caller.tenant = job->tenant->id;
	admin_add_credential(
	    minting, &(struct new_credential){ .kind = CREDENTIAL_TOKEN, .role = ROLE_ADMIN });
}

static void
clone_added(struct change *change)
{
	struct creation *creation = CONTAINER_OF(change, struct creation, change);
	struct admin_job *job = creation->job;
	struct engine *engine = job->admin->engine;

	job->error = change->error;
	if (job->error.code != MG_OK ||
	    !tenant_add_row(engine, &creation->row, NULL, &job->error)) {
		job_end(job);
		return;
	}
	audit(&job->caller, "tenant-cloned", "tenant=%s from=%s last_kept_epoch=%" PRIu64,
	    creation->row.name, job->tenant->name, job->kept_epoch);
	tenant_unref(job->tenant);
	job->tenant = tenant_ref(tenant_find_id(engine, &creation->row.id));
	clone_expiry_check(job->admin);
	(tenant_has_parent(job->tenant) ? make_token : job_end)(job);
}

/* Returns what its clones have not taken of the parent's max_db_size. */
static int64_t
room_for_clones(const struct tenant *parent, int *count)
{
	int64_t room = parent->settings.max_db_size;
	struct tenant *clone = NULL;

	for (*count = 0; (clone = tenant_next_clone(parent, clone)) != NULL; ++*count)
		room -= MIN(room,
		    clone->settings.max_db_size != 0 ? clone->settings.max_db_size
						     : clone->disk.database.file);
	return room;
}

/* Returns whether the parent may have one more, of that size. It may then grow by half of the room
 * that is left. */
static bool
limit_clone(struct admin_job *job, int64_t size)
{
	struct tenant_row *row = &((struct clone *)job->state)->creation.row;
	const struct tenant *parent = tenant_find_id(job->admin->engine, &row->parent);
	int64_t room;
	int count;

	if (parent == NULL)
		return job_fail(job, MG_NOT_FOUND, "the tenant has just been dropped");
	room = room_for_clones(parent, &count);
	if (count >= MOST_CLONES)
		return job_fail(job, MG_CONSTRAINT_FAILED,
		    "tenant \"%s\" has %d clones, which is the most; drop one", parent->name,
		    count);
	if (parent->settings.max_db_size == 0)
		return true;
	if (size > room)
		return job_fail(job, MG_STORAGE_LIMIT_EXCEEDED,
		    "the clones of tenant \"%s\" share its max_db_size of %s, of which %" PRId64
		    " bytes are left, and this one needs %" PRId64 "; drop one",
		    parent->name, mg_size_format(parent->settings.max_db_size).text, room, size);
	return json_object_set_new(row->settings, "max_db_size",
		   json_integer(MAX(size + (room - size) / 2, 1))) == 0 ||
	    job_fail(job, MG_OUT_OF_MEMORY, "out of memory");
}

static void
add_clone(struct admin_job *job)
{
	struct clone *clone = job->state;
	struct tenant_row *row = &clone->creation.row;

	if (!job_permit(job, ACCESS_TENANT_ADMIN, 0) ||
	    (!mg_id_is_zero(&row->parent) && !limit_clone(job, job->facts.size)))
		return;
	job->kept_epoch = job->facts.last_epoch;
	if (clone->life_ms != 0)
		row->expires_at_ms = mg_unix_ms() + clone->life_ms;
	creation_submit(&clone->creation, clone_added);
}

/* Names are the server's, so a tenant's admin gets none that another customer may come to need. */
static bool
check_name(struct admin_job *job, const char *name, const struct mg_id *parent_id)
{
	const struct tenant *parent = tenant_find_id(job->admin->engine, parent_id);
	size_t length = parent != NULL ? strlen(parent->name) : 0;

	if (name == NULL || !mg_tenant_name_valid(name))
		return job_fail(job, MG_INVALID, "a tenant's name is " MG_TENANT_NAME_RULE);
	if (parent != NULL && (strncmp(name, parent->name, length) != 0 || name[length] != '-'))
		return job_fail(job, MG_FORBIDDEN,
		    "a clone by a tenant's own admin needs a name that starts with \"%s-\"",
		    parent->name);
	return tenant_find(job->admin->engine, name) == NULL ||
	    job_fail(job, MG_EXISTS, "tenant \"%s\" exists already", name);
}

void
admin_clone(struct admin_job *job, const char *name, const struct moment *moment, int64_t life_ms)
{
	const struct tenant *source = job->tenant;
	struct tenant_row *row;
	struct clone *clone;

	if (!job_permit(job, ACCESS_TENANT_ADMIN, 0) ||
	    (clone = job_state(job, sizeof *clone, release)) == NULL)
		return;
	*clone = (struct clone){ .creation = { .job = job, .staged = job->staged.text },
		.life_ms = life_ms };
	row = &clone->creation.row;
	row->id = mg_id_random();
	row->settings =
	    source->overrides != NULL ? json_deep_copy(source->overrides) : json_object();
	if (!principal_runs_server(&job->caller))
		row->parent = tenant_has_parent(source) ? source->parent : source->id;

	if (row->settings == NULL) {
		job_fail(job, MG_OUT_OF_MEMORY, "out of memory");
	} else if ((mg_id_is_zero(&row->parent) || limit_clone(job, 0)) &&
	    check_name(job, name, &row->parent)) {
		strlcpy(row->name, name, sizeof row->name);
		rebuild_stage(job, moment, add_clone);
	}
}
