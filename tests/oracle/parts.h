/* What the oracles of the architectures share. */
#ifndef TESTS_ORACLE_PARTS_H
#define TESTS_ORACLE_PARTS_H

#include "model/model.h"
#include "oracle/angular.h"
#include "oracle/oracle.h"

enum { MAX_CHANNELS = 40, MAX_WIDTH = 20 * MAX_CHANNELS };

typedef struct {
    const mlip_model *model;
    const mlip_settings *set;
    const structure *atoms;
    bool exact_radial;
    char scope[24];
    int n_features[MAX_ATOMS];
    double features[MAX_ATOMS][96]; /* that the grade reads */
} oracle;

/* Each adds the network's output for each atom, before energy_scale. */
typedef void oracle_network(oracle *o, double *output);
oracle_network oracle_mace, oracle_nequip, oracle_painn, oracle_m3gnet;

/* ---- oracle.c ---- */

typedef struct {
    int i, j;
    double d[3], r; /* from i to j */
} bond;

/* Steps through every image of every atom, and stops at those within the cutoff of atom b->i. */
bool next_bond(const oracle *o, int *cursor, bond *b);

void enter_layer(oracle *o, int layer);
/* The present layer's tensor with a printf-style name; NULL if there is none. */
__attribute__((format(printf, 2, 3))) const double *find_weights(const oracle *o,
                                                                 const char *format, ...);

/* y += x W / sqrt(inputs) * factor */
void dense(const double *w, const double *x, int inputs, int outputs, double factor, double *y);
/* y += the map of scalars called `name`, with its bias if it has one. */
void apply(const oracle *o, const char *name, const double *x, int inputs, int outputs, double *y);

double sigmoid(double x);
void activate(double *x, int count); /* SiLU, with e3nn's factor */
void embed_atom(const oracle *o, int atom, int width, double *y);
double read_out(const oracle *o, const double *h, int width); /* with any hidden layer */

/* One atom's features of one parity for each l: [l * l + m][channel]. */
typedef struct {
    double x[16][MAX_WIDTH];
} features;

/* Adds a bond's message along the path l[0] x l[1] -> l[2] to `sum`, from `first_channel` on. */
void add_path(const int l[3], const features *sent, const bond *b, const double *radial,
              int channels, int first_channel, features *sum);

/* ---- wall.c ---- */

void record_features(oracle *o, int atom, const double *scalars, int count);
double length_for_network(const oracle *o, const bond *b);
double with_wall(const oracle *o, int i, double network); /* both without the reference */

/* ---- radial.c ---- */

/* A place where a radial function is wanted. */
typedef struct {
    double r;
    int element[2];
    bool is_past_kink;
} radial_point;

/* Adds `count` numbers to `out`. */
typedef void radial_function(const oracle *o, const radial_point *at, const void *context,
                             int count, double *out);

/* The function as the model has it: by its spline, unless the oracle is exact. */
void tabulated(const oracle *o, const bond *b, radial_function *f, const void *context, int count,
               double *out);

double polynomial_cutoff(double x, double p);
double envelope_at(const oracle *o, const radial_point *at);
double basis_function(const oracle *o, const radial_point *at, int n); /* with no envelope */
radial_function radial_network;                                        /* MACE's and NequIP's */
radial_function pair_radial, pair_density; /* of MACE's nonlinear block */

#endif
