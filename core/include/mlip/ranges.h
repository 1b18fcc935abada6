/* libmlip: what a model knows of its training data. Its wall and its grade follow from that, as
 * docs/model-format.md defines. The conventions of mlip.h hold. */
#ifndef MLIP_RANGES_H
#define MLIP_RANGES_H

#include "mlip/mlip.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Of the atoms of one element. NaN stands for a number that is not known. */
typedef struct {
    double frames;                                 /* that have it */
    double least_coordination, usual_coordination; /* a smooth count of the neighbours */
    double usual_crowding, most_crowding;          /* the sum of (1 - r / cutoff)^3 over them */
    double usual_energy;                           /* above the reference energy */
    double least_energy;                           /* likewise: the floor for an atom far outside */
    double lone_energy;                   /* likewise; NaN leaves lone atoms to the network */
    double least_residual, most_residual; /* the network's energy less the fallback's */
} mlip_element_range;

/* The arrays are the model's own; engines made before a change do not see it. */
typedef struct {
    int n_elements;
    mlip_element_range *element; /* [n_elements] */
    double *shortest;            /* [n_elements][n_elements]: the closest approach, or NaN */
} mlip_ranges;

mlip_ranges mlip_model_ranges(mlip_model *model);

typedef struct {
    double coordination, crowding;
} mlip_surroundings;

/* Fills `of_atom`, [n_atoms], and lowers `shortest`, laid out as above, to this system's pairs. */
void mlip_model_measure(const mlip_model *model, const mlip_system *system,
                        mlip_surroundings *of_atom, double *shortest);

/* In eV for each atom of the element's own solid, or of its molecule if it is a gas. */
double mlip_cohesive_energy(int atomic_number);

/* In angstrom, from Cordero et al., Dalton Trans. 2832 (2008), as ASE lists them; 2 beyond Cm. */
double mlip_covalent_radius(int atomic_number);

/* ---- The grade ---- */

enum { MLIP_UNKNOWN_GRADE = 10 }; /* of an element that no frame has */

int mlip_model_features(const mlip_model *model); /* how many of them the grade reads */

/* Copies `map`, [n_elements][features + 1][features], as floats. An atom's grade is the length of
 * the row of its features and a 1, times its element's matrix. NULL takes the grade away, and so
 * does mlip_fit_export, since a grade belongs to one set of weights. */
mlip_status mlip_model_set_grade(mlip_model *model, const double *map, mlip_error *err);

/* Where to put what a calibration needs to know of each atom; any may be NULL. */
typedef struct {
    double *grade;    /* [n_atoms]; as in mlip_extras */
    double *features; /* [n_atoms][features]; of a model that has no grade yet */
    double *residual; /* [n_atoms]; as in the ranges, and zeros if the model has no fallback */
} mlip_findings;

/* mlip_evaluate, with those findings. */
mlip_status mlip_survey(mlip_engine *engine, const mlip_system *system, const mlip_result *result,
                        const mlip_findings *findings, mlip_error *err);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
