#include "tools/python/native/native.h"

#define REPLY "mudguard.reply"

struct caller {
	struct waiter waiter;
	PyObject *progress;
};

static bool
report(void *arg, int64_t bytes, int64_t total)
{
	struct caller *caller = arg;
	struct waiter *waiter = &caller->waiter;
	PyObject *answer;

	if (waiter_interrupted(waiter) || caller->progress == Py_None)
		return !waiter->raised;
	PyEval_RestoreThread(waiter->thread);
	answer = PyObject_CallFunction(caller->progress, "LN", (long long)bytes,
	    total >= 0 ? PyLong_FromLongLong(total) : Py_NewRef(Py_None));
	waiter->raised = answer == NULL;
	Py_XDECREF(answer);
	waiter->thread = PyEval_SaveThread();
	return !waiter->raised;
}

static void
reply_free(PyObject *capsule)
{
	struct mgc_reply *reply = PyCapsule_GetPointer(capsule, REPLY);

	mgc_reply_free(reply);
	PyMem_Free(reply);
}

static PyObject *
reply_new(void)
{
	struct mgc_reply *reply = PyMem_Calloc(1, sizeof *reply);
	PyObject *capsule;

	if (reply == NULL)
		return PyErr_NoMemory();
	if ((capsule = capsule_new(reply, REPLY, reply_free, NULL)) == NULL)
		PyMem_Free(reply);
	return capsule;
}

static PyObject *
native_call(PyObject *Py_UNUSED(module), PyObject *args)
{
	struct caller caller;
	struct mgc_call call = { .progress = report, .arg = &caller };
	struct mgc_outcome outcome;
	PyObject *answer = NULL, *capsule;
	struct mgc_reply *reply;
	struct mgc_db *db;
	int transfer;
	bool ok;

	if (!PyArg_ParseTuple(args, "O&sszO&iiO:call", as_handle, &db, &call.method, &call.path,
		&call.json, as_milliseconds, &call.timeout_ms, &transfer, &call.fd,
		&caller.progress) ||
	    (capsule = reply_new()) == NULL)
		return NULL;
	reply = PyCapsule_GetPointer(capsule, REPLY);
	call.transfer = transfer;
	waiter_begin(&caller.waiter);
	ok = mgc_call(db, &call, reply, &outcome);
	if (waiter_end(&caller.waiter))
		answer = !ok ? raise_outcome(&outcome)
			     : Py_BuildValue("(iy#O)", outcome.http_status, reply->body,
				   (Py_ssize_t)reply->body_length, capsule);
	Py_DECREF(capsule);
	return answer;
}

static PyObject *
native_reply_header(PyObject *Py_UNUSED(module), PyObject *args)
{
	const struct mgc_reply *reply;
	PyObject *capsule;
	const char *name;

	if (!PyArg_ParseTuple(args, "Os:header", &capsule, &name) ||
	    (reply = PyCapsule_GetPointer(capsule, REPLY)) == NULL)
		return NULL;
	return Py_BuildValue("z", mgc_reply_header(reply, name));
}

PyMethodDef call_functions[] = {
	{ "reply_header", native_reply_header, METH_VARARGS, NULL },
	{ "call", native_call, METH_VARARGS, NULL },
	{ 0 },
};
