/* worker/process/serve.h: a worker's life, from its first job to its exit. */
#pragma once
#include "worker/worker.h"

_Noreturn void serve(struct worker *);
