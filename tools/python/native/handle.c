#include "tools/python/native/native.h"

static void
handle_free(PyObject *capsule)
{
	struct mgc_db *db = PyCapsule_GetPointer(capsule, HANDLE);

	WITHOUT_GIL(mgc_free(db));
	capsule_release(capsule);
}

static PyObject *
from_handle(struct mgc_db *db, PyObject *parent, const struct mgc_outcome *outcome)
{
	PyObject *capsule;

	if (db == NULL)
		return raise_outcome(outcome);
	if ((capsule = capsule_new(db, HANDLE, handle_free, parent)) == NULL)
		mgc_free(db);
	return capsule;
}

static PyObject *
native_open(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords)
{
	static char *names[] = { "", "tenant", "bearer_token", "username", "password", "ca_file",
		"mgd_path", "default_query_timeout", "transport_timeout", "create", "start", NULL };
	struct mgc_options options = { 0 };
	struct mgc_outcome outcome;
	int create = 0, start = 1;
	const char *target;
	struct mgc_db *db;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "s|$zzzzzzO&O&pp:Database", names, &target,
		&options.tenant, &options.token, &options.user, &options.password, &options.ca_file,
		&options.mgd_path, as_milliseconds, &options.default_timeout_ms, as_milliseconds,
		&options.transport_timeout_ms, &create, &start))
		return NULL;
	options.create = create;
	options.no_start = !start;
	WITHOUT_GIL(db = mgc_open(target, &options, &outcome));
	return from_handle(db, NULL, &outcome);
}

static PyObject *
native_is_url(PyObject *Py_UNUSED(module), PyObject *text)
{
	const char *target;

	return PyArg_Parse(text, "s", &target) ? PyBool_FromLong(mgc_is_url(target)) : NULL;
}

static PyObject *
native_tenant(PyObject *Py_UNUSED(module), PyObject *args)
{
	struct mgc_outcome outcome;
	struct mgc_db *db;
	const char *name;

	if (!PyArg_ParseTuple(args, "O&s:tenant", as_handle, &db, &name))
		return NULL;
	return from_handle(mgc_tenant(db, name, &outcome), PyTuple_GetItem(args, 0), &outcome);
}

static PyObject *
native_session(PyObject *Py_UNUSED(module), PyObject *handle)
{
	struct mgc_outcome outcome;
	struct mgc_db *db;

	if (!as_handle(handle, &db))
		return NULL;
	WITHOUT_GIL(db = mgc_session(db, &outcome));
	return from_handle(db, handle, &outcome);
}

static PyObject *
native_describe(PyObject *Py_UNUSED(module), PyObject *handle)
{
	static const char *const states[] = { [MGC_TRANSACTION_NONE] = "none",
		[MGC_TRANSACTION_OPEN] = "open",
		[MGC_TRANSACTION_FAILED] = "aborted",
		[MGC_TRANSACTION_UNKNOWN] = "unknown" };
	struct mgc_db *db;

	if (!as_handle(handle, &db))
		return NULL;
	return Py_BuildValue("{sNsLssss}", "created", PyBool_FromLong(mgc_created(db)),
	    "default_timeout_ms", (long long)mgc_default_timeout(db), "session_id",
	    mgc_session_id(db), "transaction", states[mgc_transaction_state(db)]);
}

static PyObject *
native_set_default_timeout(PyObject *Py_UNUSED(module), PyObject *args)
{
	struct mgc_db *db;
	int64_t timeout_ms;

	if (!PyArg_ParseTuple(args, "O&O&", as_handle, &db, as_milliseconds, &timeout_ms))
		return NULL;
	mgc_set_default_timeout(db, timeout_ms);
	Py_RETURN_NONE;
}

/* Beneath a call of this thread, closing would wait for that call for ever. */
static PyObject *
native_close(PyObject *Py_UNUSED(module), PyObject *handle)
{
	struct mgc_db *db;

	if (!as_handle(handle, &db))
		return NULL;
	if (waiter_active())
		Py_RETURN_FALSE;
	WITHOUT_GIL(mgc_close(db));
	Py_RETURN_TRUE;
}

static PyObject *
native_capabilities(PyObject *Py_UNUSED(module), PyObject *handle)
{
	struct mgc_outcome outcome;
	struct mgc_features has;
	struct mgc_db *db;
	bool ok;

	if (!as_handle(handle, &db))
		return NULL;
	WITHOUT_GIL(ok = mgc_capabilities(db, &has, &outcome));
	if (!ok)
		return raise_outcome(&outcome);
	return Py_BuildValue("(NNN)", PyBool_FromLong(has.cancellation),
	    PyBool_FromLong(has.idempotency), PyBool_FromLong(has.pagination));
}

static PyObject *
ask_about(PyObject *args, bool (*ask)(struct mgc_db *, const char *, struct mgc_outcome *))
{
	struct mgc_outcome outcome;
	struct mgc_db *db;
	const char *id;
	bool ok;

	if (!PyArg_ParseTuple(args, "O&s", as_handle, &db, &id))
		return NULL;
	WITHOUT_GIL(ok = ask(db, id, &outcome));
	return ok ? from_outcome(&outcome) : raise_outcome(&outcome);
}

static PyObject *
native_status(PyObject *Py_UNUSED(module), PyObject *args)
{
	return ask_about(args, mgc_status);
}

static PyObject *
native_cancel(PyObject *Py_UNUSED(module), PyObject *args)
{
	return ask_about(args, mgc_cancel);
}

static PyObject *
native_new_id(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none))
{
	char id[MGC_ID_SIZE];

	mgc_id_new(id);
	return PyUnicode_FromString(id);
}

PyMethodDef handle_functions[] = {
	{ "open", WITH_KEYWORDS(native_open), NULL },
	{ "is_url", native_is_url, METH_O, NULL },
	{ "tenant", native_tenant, METH_VARARGS, NULL },
	{ "session", native_session, METH_O, NULL },
	{ "describe", native_describe, METH_O, NULL },
	{ "set_default_timeout", native_set_default_timeout, METH_VARARGS, NULL },
	{ "close", native_close, METH_O, NULL },
	{ "capabilities", native_capabilities, METH_O, NULL },
	{ "status", native_status, METH_VARARGS, NULL },
	{ "cancel", native_cancel, METH_VARARGS, NULL },
	{ "new_id", native_new_id, METH_NOARGS, NULL },
	{ 0 },
};
