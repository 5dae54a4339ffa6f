/* supervisor/front/metrics/metrics.h: GET /metrics, as Prometheus text. */
#pragma once
#include "supervisor/net/http.h"

void metrics_reply(struct request *);
