/* libmlip: load a potential and evaluate it. Lengths are in angstrom and energies in eV.
 *
 * The library never prints and never exits. A call that can fail returns a status and fills an
 * mlip_error. Each destroy function accepts an empty handle, and leaves it NULL. */
#ifndef MLIP_MLIP_H
#define MLIP_MLIP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

const char *mlip_version(void);

/* ---- Errors ---- */

typedef enum {
    MLIP_OK,
    MLIP_ERROR_INPUT,     /* a bad argument, setting or geometry */
    MLIP_ERROR_FILE,      /* a file that cannot be read or written, or is damaged */
    MLIP_ERROR_MEMORY,    /* the message gives the size needed */
    MLIP_ERROR_DEVICE,    /* an absent or failing device */
    MLIP_ERROR_OVERLAP,   /* atom[0] and atom[1] are on the same spot */
    MLIP_ERROR_NOT_FINITE /* a position or a result; atom[0] names the atom, where there is one */
} mlip_status;

typedef struct {
    char message[1024];
    int32_t atom[2]; /* indices into the caller's arrays, or -1 */
} mlip_error;

/* ---- Elements ---- */

enum { MLIP_MAX_ATOMIC_NUMBER = 118 };

int mlip_atomic_number(const char *symbol);         /* "Si" gives 14; 0 if it is no element */
const char *mlip_element_symbol(int atomic_number); /* NULL if it is no element */

/* ---- Models ---- */

typedef struct mlip_model mlip_model; /* Engines only read it, so threads may share it. */

mlip_status mlip_model_load(const char *path, mlip_model **model, mlip_error *err);
void mlip_model_destroy(mlip_model **model);

double mlip_model_cutoff(const mlip_model *model);
int mlip_model_element(const mlip_model *model, int atomic_number); /* its index, or -1 */

/* What the model gives for a frame. Only an energy has forces and a virial. */
typedef enum {
    MLIP_TARGET_ENERGY,
    MLIP_TARGET_SUM,   /* another number, in its own unit, that is a sum over atoms */
    MLIP_TARGET_MEAN,  /* the same, but the caller divides the sum by the number of atoms */
    MLIP_TARGET_DIPOLE /* the dipole moment of a neutral molecule */
} mlip_target;

mlip_target mlip_model_target(const mlip_model *model);

/* Whether it can say how far an atom is from its training data; see mlip_extras. */
bool mlip_model_has_grade(const mlip_model *model);

/* Settings, size and provenance as a JSON object. Free it with free(); NULL if out of memory. */
char *mlip_model_describe(const mlip_model *model);

/* ---- Systems ---- */

enum { MLIP_ABSENT = -1 }; /* the element of an atom that takes no part */

/* Numbers that belong to atoms and ghosts. Number c of line m of row r is
 * data[(r * lines + m) * stride + c], for c < count. The stride may differ between ranks. */
typedef struct {
    void *data;
    const int32_t *row; /* [n_atoms + n_ghosts]: each one's row; NULL when that is its own index */
    bool is_double;     /* otherwise float */
    int32_t lines, count, stride;
} mlip_rows;

/* How ghosts talk to their owners. Every rank makes the same calls, even one without atoms. */
typedef struct {
    void *context;
    void (*to_ghosts)(void *context, const mlip_rows *rows); /* copy each owner to its ghosts */
    void (*to_owners)(void *context, const mlip_rows *rows); /* add each ghost into its owner */
    /* The owned atoms that those two touch, so that a GPU need not copy the rest; NULL for all.
     * Like the pairs, it must not change while same_pairs is set. */
    const int32_t *border;
    int32_t n_border;
} mlip_halo;

/* Atoms and a full list of their neighbours, which may reach beyond the cutoff. Periodic images are
 * either ghosts or cell shifts. Borrows every array. */
typedef struct {
    int32_t n_atoms, n_ghosts, n_frames;
    const double *position;    /* [n_atoms + n_ghosts][3] */
    const int32_t *element;    /* [n_atoms + n_ghosts]; from mlip_model_element, or MLIP_ABSENT */
    const int32_t *frame;      /* [n_atoms]; may be NULL when there is one frame */
    const int64_t *first_pair; /* [n_atoms + 1]; pairs are grouped by receiver */
    const int32_t *sender;     /* [n_pairs] */
    const int32_t *shift;      /* [n_pairs][3], cell vectors to add to the sender; or NULL */
    const double *cell;        /* [n_frames][3][3], a vector to a row; needed with shift */
    const mlip_halo *halo;     /* needed where any rank has ghosts, but see mlip_extras */
    bool same_pairs;           /* first_pair, sender and shift are those of the last call */
} mlip_system;

/* A system made of whole frames, with their neighbours found in linear time. */
typedef struct mlip_batch mlip_batch;

typedef struct {
    int32_t n_atoms;
    const double *position; /* [n_atoms][3]; may lie far outside the cell */
    const int32_t *element; /* [n_atoms] */
    double cell[3][3];      /* a vector to a row; only the periodic ones are read */
    bool periodic[3];
} mlip_frame;

mlip_status mlip_batch_create(double cutoff, mlip_batch **batch, mlip_error *err);
void mlip_batch_destroy(mlip_batch **batch);
void mlip_batch_clear(mlip_batch *batch); /* Keeps the memory. */
/* Copies the frame. A failure leaves the batch as it was, and counts atoms within the frame. */
mlip_status mlip_batch_add(mlip_batch *batch, const mlip_frame *frame, mlip_error *err);
const mlip_system *mlip_batch_system(const mlip_batch *batch); /* valid until the batch changes */

/* ---- Evaluation ---- */

/* All zeros asks for the defaults. */
typedef struct {
    const char *device; /* "cpu", "cuda", "cuda:N" or "kokkos"; NULL or "auto" takes a GPU if there
                           is one */
    const char *precision; /* "mixed" (the default) or "double" */
    int threads;           /* 0 leaves it to OpenMP */
    int node_rank; /* among the ranks on this node, to share out its GPUs; the launcher's own number
                      comes first */
} mlip_options;

/* Where to put the results; any may be NULL. The virial is -dE/d(strain), in the order
 * xx yy zz xy xz yz, so the stress is -virial / volume. With ghosts, a frame's energy and virial
 * are this rank's share. Asking for neither forces nor virials skips the backward pass; ranks must
 * agree on that, and on the centroid virial. */
typedef struct {
    double *energy;      /* [n_frames]; or the other target, of a dipole its length */
    double *virial;      /* [n_frames][6] */
    double *force;       /* [n_atoms + n_ghosts][3]; the ghosts' rows are scratch */
    double *atom_energy; /* [n_atoms] */
    double *atom_virial; /* [n_atoms][6], each pair counted for its receiver */
    double *dipole;      /* [n_frames][3]; zeros unless that is the target */
    /* [n_atoms][3][3]: for atom j, the sum over i of (r_i - r_j) (x) dU_i/dr_j, which gives the
     * exact heat flux. It takes three more evaluations, and needs periodic images to be ghosts. */
    double *centroid_virial;
} mlip_result;

typedef struct {
    const char *backend; /* such as "cpu-avx2"; lives as long as the engine */
    const char *precision;
    int threads;         /* 0 on a device */
    const char *summary; /* those three in words, for a log */
    size_t halo_bytes;   /* the most that a halo call carries for one atom, padding aside */
    size_t bytes;        /* held now, for weights, tables and atoms */
    int64_t n_edges;     /* pairs within the cutoff at the last call */
} mlip_engine_info;

/* Holds a copy of the model and the working memory, which grows only when the system does.
 * One thread at a time may call it. */
typedef struct mlip_engine mlip_engine;

mlip_status mlip_engine_create(const mlip_model *model, const mlip_options *options,
                               mlip_engine **engine, mlip_error *err);
void mlip_engine_destroy(mlip_engine **engine);
mlip_engine_info mlip_engine_describe(const mlip_engine *engine);

/* OVERLAP and NOT_FINITE come after all halo calls. Other failures can come before them, so a
 * parallel caller has to end the other ranks. */
mlip_status mlip_evaluate(mlip_engine *engine, const mlip_system *system, const mlip_result *result,
                          mlip_error *err);

/* An atom is within the training data up to the first grade, and far outside above the second. */
enum { MLIP_GRADE_OUTSIDE = 1, MLIP_GRADE_FAR = 2 };

/* All zeros asks for nothing more. */
typedef struct {
    double *grade; /* [n_atoms] to fill, or NULL. Ranks need not agree on that. */

    /* [n_atoms + n_ghosts], or NULL: each one's own index or, for a periodic image of an earlier
     * one that is no image itself, that one's. An image reads and adds to its original's row, which
     * mlip_rows.row names, so the halo must give it nothing and take only zeros from it. If all
     * ranks' ghosts are images of their own atoms, they need no halo. It must not change while
     * same_pairs is set, and rules out the centroid virial. */
    const int32_t *image_of;

    /* The arrays with a row for each atom or pair are then in the device's memory: those of the
     * system, of the result, of this struct and of the halo's calls. Those of frames stay on the
     * host. same_pairs then also says that the elements and frames are those of the last call.
     * There is no centroid virial and no dipole. The results are complete on return, but for what
     * the halo's last call has queued. */
    bool on_device;
    /* With on_device, the cudaStream_t on which the arrays are ready, and the work is to be done.
     * The halo's calls must work on it too, or wait for it. Only the device cuda reads this. */
    void *stream;
} mlip_extras;

mlip_status mlip_evaluate_with(mlip_engine *engine, const mlip_system *system,
                               const mlip_result *result, const mlip_extras *extras,
                               mlip_error *err);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
