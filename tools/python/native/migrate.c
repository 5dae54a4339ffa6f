#include "tools/python/native/native.h"

#include <limits.h>

#define RUN "mudguard.migrate"
#define CALL "mudguard.migrate.call"
#define ENDED "mudguard.migrate.ended"

struct lists {
	PyObject *migrations, *tenants, *placeholders, *accept_changed;
};

static bool
as_migrations(PyObject *kept, PyObject *list, struct mgc_migrate_options *options)
{
	struct mgc_migration *room;

	if ((list = kept_tuple(kept, list)) == NULL)
		return false;
	options->migration_count = PyTuple_Size(list);
	options->migrations = room = room_for(kept, options->migration_count, sizeof *room);
	for (Py_ssize_t i = 0; room != NULL && i < PyTuple_Size(list); i++)
		if (!PyArg_ParseTuple(PyTuple_GetItem(list, i), "ssz:Migration", &room[i].version,
			&room[i].name, &room[i].sql))
			return false;
	return room != NULL;
}

static bool
as_lists(PyObject *kept, const struct lists *given, struct mgc_migrate_options *o)
{
	return (given->migrations == NULL || as_migrations(kept, given->migrations, o)) &&
	    as_texts(kept, given->tenants, &o->tenants, &o->tenant_count) &&
	    as_texts(kept, given->placeholders, &o->placeholders, &o->placeholder_count) &&
	    as_texts(kept, given->accept_changed, &o->accept_changed, &o->accept_changed_count);
}

static void
run_free(PyObject *capsule)
{
	struct mgc_migrate *run = PyCapsule_GetPointer(capsule, RUN);

	WITHOUT_GIL(mgc_migrate_free(run));
	capsule_release(capsule);
}

/* Without a handle it only checks. */
static PyObject *
start(PyObject *handle, const struct mgc_migrate_options *options)
{
	struct mgc_outcome outcome;
	struct mgc_migrate *run;
	PyObject *capsule;
	struct mgc_db *db;

	if (handle == Py_None)
		return mgc_migrate_check(options, &outcome) ? Py_NewRef(Py_None)
							    : raise_outcome(&outcome);
	if (!as_handle(handle, &db))
		return NULL;
	WITHOUT_GIL(run = mgc_migrate_start(db, options, &outcome));
	if (run == NULL)
		return raise_outcome(&outcome);
	if ((capsule = capsule_new(run, RUN, run_free, handle)) == NULL)
		mgc_migrate_free(run);
	return capsule;
}

static PyObject *
native_start(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords)
{
	static char *names[] = { "", "", "directory", "migrations", "tenants", "placeholders",
		"accept_changed", "to", "from_tool", "timeout_ms", "jobs", "canary", "max_failures",
		"dry_run", "allow_out_of_order", "allow_missing", NULL };
	int action, dry_run = 0, out_of_order = 0, missing = 0;
	struct mgc_migrate_options o = { 0 };
	PyObject *handle, *kept, *capsule;
	struct lists given = { 0 };

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "Oi|$sOOOOzzO&O&O&O&ppp:migrate", names,
		&handle, &action, &o.directory, &given.migrations, &given.tenants,
		&given.placeholders, &given.accept_changed, &o.to, &o.from, as_limit, &o.timeout_ms,
		as_limit, &o.jobs, as_limit, &o.canary, as_limit, &o.max_failures, &dry_run,
		&out_of_order, &missing) ||
	    (kept = PyList_New(0)) == NULL)
		return NULL;
	o.action = action;
	o.dry_run = dry_run;
	o.allow_out_of_order = out_of_order;
	o.allow_missing = missing;
	capsule = as_lists(kept, &given, &o) ? start(handle, &o) : NULL;
	Py_DECREF(kept);
	return capsule;
}

/* A borrowed handle, owned by the event, which the run owns. It is also put in the list, because
 * Ctrl-C can make Python drop what a function returns, and the run waits for every answer. */
static PyObject *
from_call(const struct mgc_migrate_event *event, PyObject *run, PyObject *unanswered)
{
	PyObject *call = capsule_new((void *)event, CALL, capsule_release, run), *session = NULL;

	if (call != NULL)
		session = capsule_new(event->session, HANDLE, capsule_release, call);
	Py_XDECREF(call);
	if (session == NULL || PyList_Append(unanswered, session) == -1) {
		mgc_migrate_resume(PyCapsule_GetPointer(run, RUN), event, "out of memory");
		Py_CLEAR(session);
	}
	return session;
}

static PyObject *
native_next(PyObject *Py_UNUSED(module), PyObject *args)
{
	const struct mgc_migrate_event *event;
	struct mgc_migrate *run;
	long long timeout_ms;
	PyObject *capsule, *unanswered;

	if (!PyArg_ParseTuple(args, "OLO!", &capsule, &timeout_ms, &PyList_Type, &unanswered) ||
	    (run = PyCapsule_GetPointer(capsule, RUN)) == NULL)
		return NULL;
	WITHOUT_GIL(event = mgc_migrate_next(run, timeout_ms));
	if (event == NULL)
		Py_RETURN_NONE;
	return Py_BuildValue("{sisLsLsLszszsnsNsLsLsLsN}", "kind", event->kind, "finished",
	    (long long)event->finished, "failed", (long long)event->failed, "total",
	    (long long)event->total, "tenant", event->tenant, "json", event->json, "index",
	    (Py_ssize_t)event->index, "session",
	    event->kind == MGC_MIGRATE_CALL ? from_call(event, capsule, unanswered)
					    : Py_NewRef(Py_None),
	    "timeout_ms", (long long)event->timeout_ms, "first", (long long)event->first, "last",
	    (long long)event->last, "outcome",
	    event->outcome != NULL ? from_outcome(event->outcome) : Py_NewRef(Py_None));
}

/* The answer ends the session, so its capsule stops being a handle. The first answer counts. */
static PyObject *
native_resume(PyObject *Py_UNUSED(module), PyObject *args)
{
	const struct mgc_migrate_event *event;
	PyObject *session, *call;
	const char *failure;

	if (!PyArg_ParseTuple(args, "Oz", &session, &failure))
		return NULL;
	if (PyCapsule_IsValid(session, ENDED))
		Py_RETURN_NONE;
	if (PyCapsule_GetPointer(session, HANDLE) == NULL ||
	    (event = PyCapsule_GetPointer(call = PyCapsule_GetContext(session), CALL)) == NULL)
		return NULL;
	PyCapsule_SetName(session, ENDED);
	mgc_migrate_resume(PyCapsule_GetPointer(PyCapsule_GetContext(call), RUN), event, failure);
	Py_RETURN_NONE;
}

static PyObject *
native_cancel(PyObject *Py_UNUSED(module), PyObject *capsule)
{
	struct mgc_migrate *run = PyCapsule_GetPointer(capsule, RUN);

	if (run == NULL)
		return NULL;
	mgc_migrate_cancel(run);
	Py_RETURN_NONE;
}

static PyObject *
native_fd(PyObject *Py_UNUSED(module), PyObject *capsule)
{
	struct mgc_migrate *run = PyCapsule_GetPointer(capsule, RUN);

	return run != NULL ? PyLong_FromLong(mgc_migrate_fd(run)) : NULL;
}

static PyObject *
native_total(PyObject *Py_UNUSED(module), PyObject *capsule)
{
	struct mgc_migrate *run = PyCapsule_GetPointer(capsule, RUN);

	return run != NULL ? PyLong_FromLongLong(mgc_migrate_total(run)) : NULL;
}

static PyObject *
native_backfills(PyObject *Py_UNUSED(module), PyObject *capsule)
{
	struct mgc_migrate *run = PyCapsule_GetPointer(capsule, RUN);
	struct mgc_backfill all[MGC_MAX_JOBS];
	PyObject *list, *item;

	if (run == NULL ||
	    (list = PyList_New((Py_ssize_t)mgc_migrate_backfills(run, all, MGC_MAX_JOBS))) == NULL)
		return NULL;
	for (Py_ssize_t i = 0; i < PyList_Size(list); i++) {
		item = Py_BuildValue(
		    "zsLd", all[i].tenant, all[i].file, (long long)all[i].rows, all[i].share);
		if (item == NULL || PyList_SetItem(list, i, item) == -1) {
			Py_DECREF(list);
			return NULL;
		}
	}
	return list;
}

static PyObject *
native_new(PyObject *Py_UNUSED(module), PyObject *args)
{
	const char *directory, *name;
	struct mgc_outcome outcome;
	char path[PATH_MAX];

	if (!PyArg_ParseTuple(args, "ss:new_migration", &directory, &name))
		return NULL;
	if (!mgc_migrate_new(directory, name, path, sizeof path, &outcome))
		return raise_outcome(&outcome);
	return PyUnicode_DecodeFSDefault(path);
}

PyMethodDef migrate_functions[] = {
	{ "migrate_start", WITH_KEYWORDS(native_start), NULL },
	{ "migrate_next", native_next, METH_VARARGS, NULL },
	{ "migrate_resume", native_resume, METH_VARARGS, NULL },
	{ "migrate_cancel", native_cancel, METH_O, NULL },
	{ "migrate_fd", native_fd, METH_O, NULL },
	{ "migrate_total", native_total, METH_O, NULL },
	{ "migrate_backfills", native_backfills, METH_O, NULL },
	{ "migrate_new", native_new, METH_VARARGS, NULL },
	{ 0 },
};
