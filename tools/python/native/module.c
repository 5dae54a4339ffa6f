#include "tools/python/native/native.h"

#include "shm/clock.h"

/* Taking the GIL from a busy thread costs milliseconds, so a short call never does. */
#define LOOK_INTERVAL_NS (20 * MG_NS_PER_MS)

static _Thread_local int waiter_depth;

PyObject *
capsule_new(void *pointer, const char *name, PyCapsule_Destructor free_it, PyObject *owner)
{
	PyObject *capsule = PyCapsule_New(pointer, name, free_it);

	if (capsule != NULL)
		PyCapsule_SetContext(capsule, Py_XNewRef(owner));
	return capsule;
}

void
capsule_release(PyObject *capsule)
{
	Py_XDECREF(PyCapsule_GetContext(capsule));
}

void
waiter_begin(struct waiter *waiter)
{
	waiter_depth++;
	*waiter = (struct waiter){ .looked_ns = mg_now_ns(), .thread = PyEval_SaveThread() };
}

bool
waiter_interrupted(void *arg)
{
	struct waiter *waiter = arg;

	if (waiter->thread == NULL || waiter->raised ||
	    mg_now_ns() - waiter->looked_ns < LOOK_INTERVAL_NS)
		return waiter->raised;
	PyEval_RestoreThread(waiter->thread);
	waiter->raised = PyErr_CheckSignals() == -1;
	waiter->thread = PyEval_SaveThread();
	waiter->looked_ns = mg_now_ns();
	return waiter->raised;
}

bool
waiter_end(struct waiter *waiter)
{
	PyEval_RestoreThread(waiter->thread);
	waiter->thread = NULL;
	waiter_depth--;
	return !waiter->raised;
}

bool
waiter_active(void)
{
	return waiter_depth > 0;
}

#define CONSTANT(name) \
	{ \
#name, MGC_##name \
	}

static const struct {
	const char *name;
	int value;
} constants[] = { CONSTANT(RUN), CONSTANT(RUN_SCRIPT), CONSTANT(NEXT_PAGE), CONSTANT(PREPARE),
	CONSTANT(EXECUTE), CONSTANT(DEALLOCATE), CONSTANT(CREATE_VIEW), CONSTANT(REPLACE_VIEW),
	CONSTANT(DROP_VIEW), CONSTANT(CREATE_VIRTUAL_TABLE), CONSTANT(DROP_VIRTUAL_TABLE),
	CONSTANT(POST), CONSTANT(BEGIN), CONSTANT(BEGIN_DEFERRED), CONSTANT(COMMIT),
	CONSTANT(ROLLBACK), CONSTANT(ROWS), CONSTANT(JSON), CONSTANT(ARROW), CONSTANT(ARROW_STREAM),
	CONSTANT(NO_TRANSFER), CONSTANT(UPLOAD), CONSTANT(DOWNLOAD), CONSTANT(MIGRATE_UP),
	CONSTANT(MIGRATE_STATUS), CONSTANT(MIGRATE_BASELINE), CONSTANT(MIGRATE_DOWN),
	CONSTANT(MIGRATE_TENANT), CONSTANT(MIGRATE_CALL), CONSTANT(MIGRATE_DONE) };

static struct PyModuleDef definition = { PyModuleDef_HEAD_INIT, .m_name = "mudguard.lib.native" };

__attribute__((visibility("default"))) PyObject *PyInit_native(void);

PyObject *
PyInit_native(void)
{
	PyObject *module = PyModule_Create(&definition);
	bool ok = module != NULL && PyModule_AddFunctions(module, handle_functions) == 0 &&
	    PyModule_AddFunctions(module, query_functions) == 0 &&
	    PyModule_AddFunctions(module, call_functions) == 0 &&
	    PyModule_AddFunctions(module, migrate_functions) == 0 &&
	    PyModule_AddStringConstant(module, "VERSION", mgc_version()) == 0;

	for (size_t i = 0; ok && i < sizeof constants / sizeof *constants; i++)
		ok = PyModule_AddIntConstant(module, constants[i].name, constants[i].value) == 0;
	if (!ok)
		Py_CLEAR(module);
	return module;
}
