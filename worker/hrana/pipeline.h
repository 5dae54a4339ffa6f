/* worker/hrana/pipeline.h: MG_OP_HRANA: the requests of a pipeline, or a cursor's batch. */
#pragma once
#include "worker/worker.h"

bool pipeline_run(struct worker *);
