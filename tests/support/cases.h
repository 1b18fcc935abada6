/* The shapes that every test of the engine runs on. */
#ifndef TESTS_CASES_H
#define TESTS_CASES_H

#include "support/structure.h"

/* Runs each test on each shape, with the model as its state, and returns the number that failed. */
int run_on_each_model(const struct CMUnitTest *tests, size_t count);
/* The same on shapes that have a wall. A fit knows nothing of that, so they are a list apart. */
int run_on_walled_models(const struct CMUnitTest *tests, size_t count);
/* And on shapes whose first layer takes a shorter way. Some have only one element. */
int run_on_shortcuts(const struct CMUnitTest *tests, size_t count);

#endif
