/* From a model's ranges to the constants of its wall. */
#ifndef MLIP_MODEL_RANGES_H
#define MLIP_MODEL_RANGES_H

#include "model/model.h"

/* Otherwise its network is on its own everywhere. */
bool mlip_has_fallback(const mlip_model *model);

/* Fills `element`, [n_elements], and `pair`, [n_elements][n_elements], which the result points to.
 */
mlip_wall mlip_build_wall(const mlip_model *model, mlip_wall_element *element,
                          mlip_wall_pair *pair);

#endif
