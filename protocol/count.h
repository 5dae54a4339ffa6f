/* protocol/count.h: the number of elements in an array. */
#pragma once

#define MG_COUNT(array) (sizeof(array) / sizeof(__typeof__(*(array))))
