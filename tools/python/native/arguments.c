#include "tools/python/native/native.h"

#include <math.h>

#define LARGEST_LIMIT 0x1p53
#define MS_PER_S 1000

/* To libmg 0 means no limit, which is the opposite of what a spent budget asks for. */
static int
as_positive(PyObject *object, double scale, int64_t *out)
{
	double number;

	if (object == Py_None) {
		*out = 0;
		return 1;
	}
	if ((number = PyFloat_AsDouble(object)) > 0) {
		*out = (int64_t)fmin(ceil(number * scale), LARGEST_LIMIT);
		return 1;
	}
	if (!PyErr_Occurred())
		PyErr_Format(PyExc_ValueError,
		    "a timeout or a limit must be above zero, or None, but is %R", object);
	return 0;
}

int
as_limit(PyObject *object, void *out)
{
	return as_positive(object, 1, out);
}

int
as_milliseconds(PyObject *seconds, void *out)
{
	return as_positive(seconds, MS_PER_S, out);
}

int
as_handle(PyObject *capsule, void *out)
{
	struct mgc_db *db = PyCapsule_GetPointer(capsule, HANDLE);

	/* Only the session of a migration stops being one. */
	if (db == NULL) {
		PyErr_Clear();
		raise_outcome(&(struct mgc_outcome){ .kind = MGC_USAGE,
		    .code = "CLOSED",
		    .message = "the migration's callback has returned",
		    .receipt = { .committed = MGC_COMMITTED_NO,
			.terminal = true,
			.first_commit_statement_index = -1,
			.last_commit_statement_index = -1 } });
	}
	*(struct mgc_db **)out = db;
	return db != NULL;
}

static bool
absent(const PyObject *object)
{
	return object == NULL || object == Py_None;
}

/* Takes the reference, and returns a borrowed one. */
static PyObject *
keep(PyObject *kept, PyObject *object)
{
	bool ok = object != NULL && PyList_Append(kept, object) == 0;

	Py_XDECREF(object);
	return ok ? object : NULL;
}

void *
room_for(PyObject *kept, size_t count, size_t size)
{
	PyObject *room =
	    keep(kept, PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)(count * size)));

	return room != NULL ? memset(PyByteArray_AsString(room), 0, count * size) : NULL;
}

/* A copy, since converting an item can run code that changes the original. */
PyObject *
kept_tuple(PyObject *kept, PyObject *sequence)
{
	if (PyUnicode_Check(sequence) || PyBytes_Check(sequence) || PyByteArray_Check(sequence) ||
	    PyAnySet_Check(sequence))
		return PyErr_Format(
		    PyExc_TypeError, "expected a list or a tuple, not %R", Py_TYPE(sequence));
	return keep(kept, PySequence_Tuple(sequence));
}

bool
as_texts(PyObject *kept, PyObject *sequence, const char *const **texts, size_t *count)
{
	const char **room;
	PyObject *items;

	if (absent(sequence))
		return true;
	if ((items = kept_tuple(kept, sequence)) == NULL)
		return false;
	*count = PyTuple_Size(items);
	if ((*texts = room = room_for(kept, *count, sizeof *room)) == NULL)
		return false;
	for (Py_ssize_t i = 0; i < PyTuple_Size(items); i++)
		if (!PyArg_Parse(PyTuple_GetItem(items, i), "s", &room[i]))
			return false;
	return true;
}

static bool
as_bytes(PyObject *bytes, enum mgc_type type, struct mgc_value *value)
{
	if (bytes == NULL)
		return false;
	if (PyBytes_Size(bytes) > UINT32_MAX) {
		PyErr_SetString(PyExc_OverflowError, "a parameter is longer than 4 GiB");
		return false;
	}
	*value = (struct mgc_value){ type, PyBytes_Size(bytes), .bytes = PyBytes_AsString(bytes) };
	return true;
}

/* NumPy's floats offer their memory as a buffer, so a blob must not be a number too. */
static bool
as_value(PyObject *kept, PyObject *object, Py_ssize_t index, struct mgc_value *value)
{
	if (object == Py_None)
		return true;
	if (PyUnicode_Check(object))
		return as_bytes(
		    keep(kept, PyUnicode_AsEncodedString(object, "utf-8", "surrogateescape")),
		    MGC_TEXT, value);
	if (PyObject_CheckBuffer(object) && !PyNumber_Check(object))
		return as_bytes(keep(kept, PyBytes_FromObject(object)), MGC_BLOB, value);
	if (PyFloat_Check(object))
		*value = (struct mgc_value){ MGC_REAL, .real = PyFloat_AsDouble(object) };
	else if (PyIndex_Check(object))
		*value = (struct mgc_value){ MGC_INTEGER, .integer = PyLong_AsLongLong(object) };
	else
		PyErr_Format(PyExc_TypeError,
		    "parameter %zd must be None, int, float, str or bytes, not %R", index + 1,
		    Py_TYPE(object));
	if (PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_OverflowError))
		PyErr_Format(PyExc_OverflowError, "parameter %zd does not fit 64 bits", index + 1);
	return !PyErr_Occurred();
}

static bool
is_mapping(PyObject *object)
{
	return !PyTuple_Check(object) && !PyList_Check(object) &&
	    PyObject_HasAttrString(object, "keys");
}

static bool
as_params(PyObject *kept, PyObject *params, struct mgc_statement *statement)
{
	struct mgc_value *values;
	size_t name_count;

	if (is_mapping(params)) {
		PyObject *copy = keep(kept, PyDict_New());

		if (copy == NULL || PyDict_Update(copy, params) == -1 ||
		    !as_texts(kept, copy, &statement->param_names, &name_count) ||
		    (params = keep(kept, PyDict_Values(copy))) == NULL)
			return false;
	}
	if ((params = kept_tuple(kept, params)) == NULL)
		return false;
	statement->param_count = PyTuple_Size(params);
	statement->params = values = room_for(kept, statement->param_count, sizeof *values);
	for (Py_ssize_t i = 0; values != NULL && i < PyTuple_Size(params); i++)
		if (!as_value(kept, PyTuple_GetItem(params, i), i, &values[i]))
			return false;
	return values != NULL;
}

bool
as_statement(PyObject *kept, PyObject *sql, PyObject *params, struct mgc_statement *statement)
{
	Py_ssize_t length = 0;

	if (!absent(sql) && !PyUnicode_Check(sql)) {
		PyErr_Format(PyExc_TypeError, "SQL must be a str, not %R", Py_TYPE(sql));
		return false;
	}
	if (!absent(sql) && (statement->sql = PyUnicode_AsUTF8AndSize(sql, &length)) == NULL)
		return false;
	statement->sql_length = length;
	return absent(params) || as_params(kept, params, statement);
}
