/* tools/python/native/native.h: mudguard.lib.native, which is mg.h in Python's values. Its
 * signatures are in mudguard/lib/native.pyi.
 * Ownership: each libmg object lives in a capsule that frees it, and that keeps alive the capsule
 * it came from. A call's arguments hold their capsules, so nothing is freed under a call that has
 * released the GIL. */
#pragma once
#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030b0000
#include <Python.h>
#include <string.h>

#include "tools/libmg/mg.h"

#define HANDLE "mudguard.handle"
#define WITH_KEYWORDS(function) \
	(PyCFunction)(void (*)(void))(function), METH_VARARGS | METH_KEYWORDS

#define WITHOUT_GIL(statement) \
	do { \
		PyThreadState *saved_thread = PyEval_SaveThread(); \
		statement; \
		PyEval_RestoreThread(saved_thread); \
	} while (0)

extern PyMethodDef handle_functions[], query_functions[], call_functions[], migrate_functions[];

/* ---- module.c ---- */

/* The owner may be NULL. A destructor ends with capsule_release(). */
PyObject *capsule_new(void *, const char *name, PyCapsule_Destructor, PyObject *owner);
void capsule_release(PyObject *capsule);

/* The callback of a libmg call that this thread makes without the GIL. */
struct waiter {
	PyThreadState *thread;
	int64_t looked_ns;
	bool raised;
};

/* Releases the GIL. */
void waiter_begin(struct waiter *);
/* Runs Python's signal handlers now and then. True once one of them has raised. */
bool waiter_interrupted(void *waiter);
/* Takes the GIL back. False if there is an exception. */
bool waiter_end(struct waiter *);
/* Whether this thread is between the two, and so in a signal handler or a callback. */
bool waiter_active(void);

/* ---- arguments.c: from Python. On failure each sets an exception. ---- */

/* Converters for "O&", to an int64_t that is 0 for None. */
int as_limit(PyObject *, void *out);
int as_milliseconds(PyObject *seconds, void *out);
/* To a struct mgc_db *. */
int as_handle(PyObject *, void *out);

/* What these write lasts as long as the list "kept". A NULL object is the same as None. */
void *room_for(PyObject *kept, size_t count, size_t size);
PyObject *kept_tuple(PyObject *kept, PyObject *sequence);
bool as_texts(PyObject *kept, PyObject *, const char *const **texts, size_t *count);
bool as_statement(PyObject *kept, PyObject *sql, PyObject *params, struct mgc_statement *);

/* ---- results.c: to Python. ---- */

/* Takes the item, which may be NULL, and drops the list on failure. */
void append(PyObject **list, PyObject *item);
PyObject *from_outcome(const struct mgc_outcome *);
/* Its tables have no rows yet. */
PyObject *from_result(const struct mgc_result *);
/* Appends the rows that the list lacks, until the work, counted in values, reaches the budget.
 * They are tuples, or dicts if the keys are a list. Returns the work, or -1. */
Py_ssize_t append_rows(const struct mgc_table *, PyObject *rows, PyObject *keys, Py_ssize_t budget);
/* Raises the outcome's error, and returns NULL. */
PyObject *raise_outcome(const struct mgc_outcome *);
