/* tests/clients/parsing/parsing.h: libmg's readers, with no server. */
#pragma once
#include "tests/clients/check.h"

void test_control(void);
void test_rows(void);
