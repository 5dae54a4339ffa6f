/* worker/result.h: what an encoder needs of the worker: checks, spools and a stream's pipe. */
#pragma once
#include "worker/encode/encode.h"
#include "worker/worker.h"

struct encoder_host result_host(struct worker *);
/* Finishes the encoder, and makes what it produced the job's result. */
bool result_finish(struct worker *, struct encoder *);
