/* All kernels, in the common subset of C11 and C++17. A back end includes this once for each number
 * type, after defining what cpu/lanes.h defines, and MLIP_DUAL as 0 or 1. */
#ifndef MLIP_KERNELS_KERNELS_H
#define MLIP_KERNELS_KERNELS_H

#include "kernels/grade.h"
#include "kernels/table.h"
#include "kernels/wall_shape.h"

#include "generated/op_kernels.h" /* each file of ops/ */

#if !MLIP_DUAL
#include "kernels/arrays.h"
#include "kernels/collect.h"
#include "kernels/edges.h"
#include "kernels/loss.h"
#include "kernels/optimiser.h"
#include "kernels/soap.h"
#endif

#endif
