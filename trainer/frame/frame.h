/* A frame and its labels, in eV and angstrom whatever the file held. */
#ifndef TRAINER_FRAME_FRAME_H
#define TRAINER_FRAME_FRAME_H

#include "base/text.h"

/* A symmetric tensor is xx yy zz xy xz yz, as in libmlip. */
extern const int tensor_row[6], tensor_column[6];
void tensor_to_matrix(const double tensor[6], double matrix[3][3]);

enum { ALL_AXES = 7 };

typedef struct {
    double position[3], force[3];
    int32_t tag;
    uint8_t atomic_number;
    uint8_t fixed; /* a bit for each of x, y and z */
    long line;
    long long id; /* in a dump, while it is read */
} atom;

/* The members before `path` lie in the cache as they are, so a change needs a new CACHE_VERSION. */
typedef struct {
    long line; /* where the cell is given, or a FRAME_NUMBER */
    int32_t n_atoms;
    double cell[3][3];
    bool has_cell, periodic[3];
    bool has_energy, has_forces, has_stress, has_tags, has_fixed;
    double energy;    /* or another target as the engine gives it: a sum, or a dipole's length */
    int target_count; /* of the numbers that another target was given as: 1, or 3 for a vector */
    double target[3];
    double stress[6];       /* (1/V) dE/d(strain): tension is positive */
    double weight;          /* in the loss */
    double label_weight[3]; /* on top of that: of the energy, the forces and the stress */
    double charge, spin;    /* as the file gives them, or 0 and NaN */
    const char *path;       /* borrowed */
    MLIP_ARRAY(atom) atoms;
    /* All else, in extended XYZ's form: " key=value..." and, if it is to be written back,
     * ":name:R:1..." with " word...\n" for each atom. */
    text_buffer keys, extra_properties, extra_rows;
} frame;

/* What a model makes of a frame. */
typedef struct {
    double energy; /* as in a frame */
    double dipole[3];
    const double *force; /* [n_atoms][3]; NULL unless the target is the energy */
    bool has_stress;
    double stress[6];
    const double *grade; /* [n_atoms]; NULL if the model has none */
    double largest_grade;
    /* Of a committee, about its mean; otherwise NULL. */
    const double *force_deviation; /* [n_atoms] */
    double energy_deviation, largest_deviation;
} prediction;

void frame_clear(frame *f, const char *path); /* Keeps the memory. */
void frame_free(frame *f);
#define scoped_frame SCOPED(frame_free) frame
/* Returns a zeroed atom. Memory grows as atoms arrive, so a wrong count costs none. */
atom *frame_new_atom(frame *f, int32_t index, long line);

double frame_volume(const frame *f); /* 0 without a cell */
bool frame_can_have_stress(const frame *f);
bool frame_is_periodic(const frame *f);

/* position = fraction . cell */
void from_fractions(const frame *f, const double fraction[3], double position[3]);
/* A row for each cell vector, whose product with a position is its fraction. Needs a volume. */
void reciprocal_cell(const frame *f, double reciprocal[3][3]);

/* Energies and means are shown and fitted per atom, and other targets per frame. */
static inline double target_divisor(mlip_target kind, int32_t n_atoms)
{
    return kind == MLIP_TARGET_ENERGY || kind == MLIP_TARGET_MEAN ? n_atoms : 1;
}

/* Frames whose memory is used again once `count` is set back. */
typedef struct {
    MLIP_ARRAY(frame) frames;
    size_t count, n_made;
} frame_list;

frame *frame_list_add(frame_list *list);
void frame_list_free(frame_list *list);

#endif
