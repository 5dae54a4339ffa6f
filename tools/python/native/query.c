#include "tools/python/native/native.h"

#include "protocol/text/lexer.h"

#define QUERY "mudguard.query"
#define FIRST_TOKENS 5 /* as far as the sign in "PRAGMA main.name =" */

struct query {
	struct mgc_query *query;
	struct waiter waiter; /* of the one thread that runs it */
};

/* The parts of a request that are still Python's. */
struct objects {
	PyObject *sql, *params, *batch, *projection, *arguments;
};

static bool
as_batch(PyObject *kept, PyObject *batch, struct mgc_request *request)
{
	struct mgc_statement *statements;
	PyObject *sql, *params;

	if ((batch = kept_tuple(kept, batch)) == NULL)
		return false;
	request->batch_count = PyTuple_Size(batch);
	request->batch = statements = room_for(kept, request->batch_count, sizeof *statements);
	for (Py_ssize_t i = 0; statements != NULL && i < PyTuple_Size(batch); i++) {
		sql = PyTuple_GetItem(batch, i);
		params = NULL;
		if ((PyTuple_Check(sql) && !PyArg_UnpackTuple(sql, "batch", 1, 2, &sql, &params)) ||
		    !as_statement(kept, sql, params, &statements[i]))
			return false;
	}
	return statements != NULL;
}

static bool
as_request(PyObject *kept, const struct objects *given, struct mgc_request *r)
{
	return as_statement(kept, given->sql, given->params, &r->statement) &&
	    (given->batch == NULL || as_batch(kept, given->batch, r)) &&
	    as_texts(kept, given->projection, &r->projection, &r->projection_count) &&
	    as_texts(kept, given->arguments, &r->arguments, &r->argument_count);
}

static void
query_free(PyObject *capsule)
{
	struct query *self = PyCapsule_GetPointer(capsule, QUERY);

	mgc_query_free(self->query);
	PyMem_Free(self);
	capsule_release(capsule);
}

static PyObject *
query_new(PyObject *handle, struct mgc_request *request, bool blocking)
{
	struct query *self = PyMem_Calloc(1, sizeof *self);
	PyObject *capsule;
	struct mgc_db *db;

	if (self == NULL)
		return PyErr_NoMemory();
	if ((capsule = capsule_new(self, QUERY, query_free, handle)) == NULL) {
		PyMem_Free(self);
		return NULL;
	}
	if (blocking) {
		request->interrupted = waiter_interrupted;
		request->arg = &self->waiter;
	}
	/* Nothing between these two lets another thread end a migration's session. */
	if (as_handle(handle, &db))
		self->query = mgc_query_new(db, request);
	else
		Py_CLEAR(capsule);
	return capsule;
}

static PyObject *
native_query(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords)
{
	static char *names[] = { "", "", "", "", "", "", "timeout_ms", "query_id",
		"transport_timeout", "max_rows", "max_bytes", "read_only", "atomic",
		"idempotency_key", "page_rows", "page_bytes", "page_tokens", "projection", "cursor",
		"batch", "name", "module", "arguments", NULL };
	int blocking, action, format, read_only = 0, atomic = 0;
	PyObject *handle, *kept, *capsule = NULL;
	struct objects given = { 0 };
	struct mgc_request r = { 0 };

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "OpiiOO|$O&zO&O&O&ppzO&O&O&OsOzsO:query",
		names, &handle, &blocking, &action, &format, &given.sql, &given.params, as_limit,
		&r.timeout_ms, &r.query_id, as_milliseconds, &r.transport_timeout_ms, as_limit,
		&r.max_rows, as_limit, &r.max_bytes, &read_only, &atomic, &r.idempotency_key,
		as_limit, &r.page_rows, as_limit, &r.page_bytes, as_limit, &r.page_tokens,
		&given.projection, &r.cursor, &given.batch, &r.name, &r.module, &given.arguments) ||
	    (kept = PyList_New(0)) == NULL)
		return NULL;
	r.action = action;
	r.format = format;
	r.read_only = read_only;
	r.atomic = atomic;
	if (as_request(kept, &given, &r))
		capsule = query_new(handle, &r, blocking);
	Py_DECREF(kept);
	return capsule;
}

static struct query *
query_of(PyObject *capsule)
{
	return PyCapsule_GetPointer(capsule, QUERY);
}

static PyObject *
native_run(PyObject *Py_UNUSED(module), PyObject *capsule)
{
	struct query *self = query_of(capsule);
	const struct mgc_result *result;

	if (self == NULL)
		return NULL;
	waiter_begin(&self->waiter);
	result = mgc_query_run(self->query);
	return waiter_end(&self->waiter) ? from_result(result) : NULL;
}

static const struct mgc_result *
result_of(PyObject *capsule)
{
	struct query *self = query_of(capsule);
	const struct mgc_result *result = self != NULL ? mgc_query_wait(self->query, 0) : NULL;

	if (self != NULL && result == NULL)
		PyErr_SetString(PyExc_RuntimeError, "the query has not ended");
	return result;
}

static PyObject *
native_result(PyObject *Py_UNUSED(module), PyObject *capsule)
{
	const struct mgc_result *result = result_of(capsule);

	return result != NULL ? from_result(result) : NULL;
}

static PyObject *
native_rows(PyObject *Py_UNUSED(module), PyObject *args)
{
	const struct mgc_result *result;
	PyObject *capsule, *rows, *keys;
	Py_ssize_t index, budget, work;

	if (!PyArg_ParseTuple(
		args, "OnO!On", &capsule, &index, &PyList_Type, &rows, &keys, &budget) ||
	    (result = result_of(capsule)) == NULL)
		return NULL;
	if ((size_t)index >= result->table_count)
		return PyErr_Format(PyExc_IndexError, "the result has no table %zd", index);
	work = append_rows(&result->tables[index], rows, keys, budget);
	return work != -1 ? PyLong_FromSsize_t(work) : NULL;
}

static PyObject *
native_check_wanted(PyObject *Py_UNUSED(module), PyObject *capsule)
{
	struct query *self = query_of(capsule);
	struct mgc_outcome outcome;

	if (self == NULL)
		return NULL;
	return mgc_query_wanted(self->query, &outcome) ? Py_NewRef(Py_None)
						       : raise_outcome(&outcome);
}

/* The exception that made its caller give up is the one that is raised. */
static PyObject *
native_give_up(PyObject *Py_UNUSED(module), PyObject *capsule)
{
	struct query *self = query_of(capsule);
	struct mgc_outcome ignored;

	if (self == NULL)
		return NULL;
	mgc_query_give_up(self->query, NULL, &ignored);
	Py_RETURN_NONE;
}

static PyObject *
native_start(PyObject *Py_UNUSED(module), PyObject *capsule)
{
	struct query *self = query_of(capsule);

	if (self == NULL)
		return NULL;
	mgc_query_start(self->query);
	Py_RETURN_NONE;
}

static PyObject *
native_stream(PyObject *Py_UNUSED(module), PyObject *capsule)
{
	struct query *self = query_of(capsule);

	return self != NULL ? PyLong_FromLong(mgc_query_stream(self->query)) : NULL;
}

static PyObject *
native_wait(PyObject *Py_UNUSED(module), PyObject *args)
{
	const struct mgc_result *result;
	long long timeout_ms;
	struct query *self;
	PyObject *capsule;

	if (!PyArg_ParseTuple(args, "OL", &capsule, &timeout_ms) ||
	    (self = query_of(capsule)) == NULL)
		return NULL;
	WITHOUT_GIL(result = mgc_query_wait(self->query, timeout_ms));
	return result != NULL ? from_outcome(&result->outcome) : Py_NewRef(Py_None);
}

static PyObject *
native_fd(PyObject *Py_UNUSED(module), PyObject *capsule)
{
	struct query *self = query_of(capsule);
	int fd;

	if (self == NULL)
		return NULL;
	fd = mgc_query_fd(self->query);
	return fd != -1 ? PyLong_FromLong(fd) : PyErr_SetFromErrno(PyExc_OSError);
}

static PyObject *
native_id(PyObject *Py_UNUSED(module), PyObject *capsule)
{
	struct query *self = query_of(capsule);

	return self != NULL ? PyUnicode_FromString(mgc_query_id(self->query)) : NULL;
}

static PyObject *
native_interrupt(PyObject *Py_UNUSED(module), PyObject *capsule)
{
	struct query *self = query_of(capsule);

	if (self == NULL)
		return NULL;
	mgc_query_interrupt(self->query);
	Py_RETURN_NONE;
}

static PyObject *
ask_about(PyObject *capsule, bool (*ask)(struct mgc_query *, struct mgc_outcome *))
{
	struct query *self = query_of(capsule);
	struct mgc_outcome outcome;
	bool ok;

	if (self == NULL)
		return NULL;
	WITHOUT_GIL(ok = ask(self->query, &outcome));
	return ok ? from_outcome(&outcome) : raise_outcome(&outcome);
}

static PyObject *
native_cancel(PyObject *Py_UNUSED(module), PyObject *capsule)
{
	return ask_about(capsule, mgc_query_cancel);
}

static PyObject *
native_status(PyObject *Py_UNUSED(module), PyObject *capsule)
{
	return ask_about(capsule, mgc_query_status);
}

static PyObject *
first_tokens(struct mg_lexer statement)
{
	PyObject *tokens = PyList_New(0);
	struct mg_token token;

	while (tokens != NULL && PyList_Size(tokens) < FIRST_TOKENS &&
	    (token = mg_lexer_next(&statement)).kind != MG_TOKEN_END)
		append(&tokens, PyUnicode_FromStringAndSize(token.text, (Py_ssize_t)token.length));
	return tokens;
}

/* Each statement's text, and its first tokens. */
static PyObject *
native_split(PyObject *Py_UNUSED(module), PyObject *sql)
{
	struct mgc_statement text = { .sql = "" };
	struct mg_lexer rest;
	PyObject *statements;

	if (!as_statement(NULL, sql, NULL, &text))
		return NULL;
	rest = (struct mg_lexer){ text.sql, text.sql + text.sql_length };
	statements = PyList_New(0);
	while (statements != NULL && mg_lexer_seek_statement(&rest)) {
		const char *start = rest.next;

		mg_lexer_skip_statement(&rest);
		append(&statements,
		    Py_BuildValue("(s#N)", start, (Py_ssize_t)(rest.next - start),
			first_tokens((struct mg_lexer){ start, rest.next })));
	}
	return statements;
}

PyMethodDef query_functions[] = {
	{ "split", native_split, METH_O, NULL },
	{ "query", WITH_KEYWORDS(native_query), NULL },
	{ "query_run", native_run, METH_O, NULL },
	{ "query_result", native_result, METH_O, NULL },
	{ "query_rows", native_rows, METH_VARARGS, NULL },
	{ "query_check_wanted", native_check_wanted, METH_O, NULL },
	{ "query_give_up", native_give_up, METH_O, NULL },
	{ "query_start", native_start, METH_O, NULL },
	{ "query_stream", native_stream, METH_O, NULL },
	{ "query_wait", native_wait, METH_VARARGS, NULL },
	{ "query_fd", native_fd, METH_O, NULL },
	{ "query_id", native_id, METH_O, NULL },
	{ "query_interrupt", native_interrupt, METH_O, NULL },
	{ "query_cancel", native_cancel, METH_O, NULL },
	{ "query_status", native_status, METH_O, NULL },
	{ 0 },
};
