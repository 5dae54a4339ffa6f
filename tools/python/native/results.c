#include "tools/python/native/native.h"

/* Copying this many bytes takes about as long as making one value. */
#define BYTES_PER_VALUE 64

static PyObject *
optional(bool present, int64_t number)
{
	return present ? PyLong_FromLongLong(number) : Py_NewRef(Py_None);
}

static PyObject *
counter(int64_t number)
{
	return optional(number >= 0, number);
}

static const char *
word(const char *text)
{
	return *text != '\0' ? text : NULL;
}

/* In the order of mudguard.Receipt. */
static PyObject *
from_receipt(const struct mgc_receipt *r)
{
	PyObject *const committed[] = { [MGC_COMMITTED_UNKNOWN] = Py_None,
		[MGC_COMMITTED_NO] = Py_False,
		[MGC_COMMITTED_YES] = Py_True };

	return Py_BuildValue("(zONNNNNNNNzzzz)", word(r->query_id), committed[r->committed],
	    counter(r->committed_statements),
	    r->last_commit_epoch != 0 ? PyLong_FromUnsignedLongLong(r->last_commit_epoch)
				      : Py_NewRef(Py_None),
	    counter(r->first_commit_statement_index), counter(r->last_commit_statement_index),
	    counter(r->completed_statements), counter(r->statement_index),
	    PyBool_FromLong(r->terminal), PyBool_FromLong(r->retryable), word(r->status),
	    word(r->server_state), word(r->cancel_outcome), word(r->cancellation_reason));
}

PyObject *
from_outcome(const struct mgc_outcome *outcome)
{
	return Py_BuildValue("(ssNNN)", mgc_kind_name(outcome->kind), outcome->code,
	    PyUnicode_DecodeUTF8(outcome->message, (Py_ssize_t)strlen(outcome->message), "replace"),
	    optional(outcome->http_status != 0, outcome->http_status),
	    from_receipt(&outcome->receipt));
}

PyObject *
raise_outcome(const struct mgc_outcome *outcome)
{
	PyObject *errors = PyImport_ImportModule("mudguard.errors"), *error = NULL;

	if (errors != NULL)
		error = PyObject_CallMethod(errors, "error_for", "(N)", from_outcome(outcome));
	if (error != NULL)
		PyErr_SetObject((PyObject *)Py_TYPE(error), error);
	Py_XDECREF(error);
	Py_XDECREF(errors);
	return NULL;
}

static PyObject *
from_text(const char *bytes, size_t length)
{
	return PyUnicode_DecodeUTF8(bytes, (Py_ssize_t)length, "surrogateescape");
}

static PyObject *
from_value(const struct mgc_value *value)
{
	switch (value->type) {
	case MGC_INTEGER:
		return PyLong_FromLongLong(value->integer);
	case MGC_REAL:
		return PyFloat_FromDouble(value->real);
	case MGC_TEXT:
		return from_text(value->bytes, value->length);
	case MGC_BLOB:
		return PyBytes_FromStringAndSize(value->bytes, value->length);
	default:
		Py_RETURN_NONE;
	}
}

static PyObject *
from_row(const struct mgc_value *values, Py_ssize_t count)
{
	PyObject *row = PyTuple_New(count), *item;

	for (Py_ssize_t i = 0; row != NULL && i < count; i++)
		if ((item = from_value(&values[i])) == NULL || PyTuple_SetItem(row, i, item) == -1)
			Py_CLEAR(row);
	/* It can be in no cycle, so the collector is spared the visit. */
	if (row != NULL && count > 0)
		PyObject_GC_UnTrack(row);
	return row;
}

static PyObject *
from_keyed_row(const struct mgc_value *values, Py_ssize_t count, PyObject *keys)
{
	PyObject *row = PyDict_New(), *key, *item;

	for (Py_ssize_t i = 0; row != NULL && i < count; i++) {
		item = (key = PyList_GetItem(keys, i)) != NULL ? from_value(&values[i]) : NULL;
		if (item == NULL || PyDict_SetItem(row, key, item) == -1)
			Py_CLEAR(row);
		Py_XDECREF(item);
	}
	return row;
}

static Py_ssize_t
work_of(const struct mgc_value *values, Py_ssize_t count)
{
	Py_ssize_t work = 1 + count;

	for (Py_ssize_t i = 0; i < count; i++)
		if (values[i].type == MGC_TEXT || values[i].type == MGC_BLOB)
			work += values[i].length / BYTES_PER_VALUE;
	return work;
}

Py_ssize_t
append_rows(const struct mgc_table *table, PyObject *rows, PyObject *keys, Py_ssize_t budget)
{
	Py_ssize_t width = (Py_ssize_t)table->column_count, work = 0;

	for (size_t i = PyList_Size(rows); i < table->row_count && work < budget; i++) {
		const struct mgc_value *values = &table->values[i * width];
		PyObject *row =
		    keys == Py_None ? from_row(values, width) : from_keyed_row(values, width, keys);
		bool ok = row != NULL && PyList_Append(rows, row) == 0;

		Py_XDECREF(row);
		if (!ok)
			return -1;
		work += work_of(values, width);
	}
	return work;
}

void
append(PyObject **list, PyObject *item)
{
	if (item == NULL || PyList_Append(*list, item) == -1)
		Py_CLEAR(*list);
	Py_XDECREF(item);
}

static PyObject *
from_text_or_null(const char *text)
{
	return text != NULL ? from_text(text, strlen(text)) : Py_NewRef(Py_None);
}

static PyObject *
from_table(const struct mgc_table *table)
{
	PyObject *names = PyList_New(0), *types = PyList_New(0), *rows = PyList_New(0);

	for (size_t i = 0; !PyErr_Occurred() && i < table->column_count; i++) {
		append(&names, from_text_or_null(table->columns[i].name));
		append(&types, from_text_or_null(table->columns[i].type));
	}
	return Py_BuildValue("(NNNLN)", names, types, rows, (long long)table->rows_changed,
	    optional(table->inserted, table->last_insert_rowid));
}

PyObject *
from_result(const struct mgc_result *result)
{
	PyObject *tables;

	if (result->outcome.kind != MGC_OK)
		return raise_outcome(&result->outcome);
	tables = PyList_New(0);
	for (size_t i = 0; tables != NULL && i < result->table_count; i++)
		append(&tables, from_table(&result->tables[i]));
	return Py_BuildValue("(NNy#zLLNNz)", from_receipt(&result->outcome.receipt), tables,
	    result->body != NULL ? result->body : "", (Py_ssize_t)result->body_length,
	    result->next_cursor, (long long)result->page_offset, (long long)result->total_rows,
	    optional(result->expires_at_ms > 0, result->expires_at_ms),
	    PyBool_FromLong(result->replayed), word(result->original_query_id));
}
