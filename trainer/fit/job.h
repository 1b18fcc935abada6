/* A training job: its frames, and the model to start from. */
#ifndef TRAINER_FIT_JOB_H
#define TRAINER_FIT_JOB_H

#include "data/reference.h"
#include "data/summary.h"
#include "fit/options.h"
#include "mlip/ranges.h"

/* What a job needs of the checkpoint that it goes on from. */
typedef struct {
    mlip_checkpoint *checkpoint;
    mlip_model *best; /* whose scales and reference energies the run keeps */
    run_state state;
    bool is_from_first_release; /* 0.1.0 began the run, which keeps its labels and its split */
} resume_point;

typedef struct {
    train_options options; /* with the defaults that depend on the job filled in; owns the shape */
    const resume_point *resumed; /* NULL for a run that starts afresh */
    read_rules rules;
    dataset set[N_SPLITS];
    json_t *inputs;    /* the paths of all that the job reads */
    json_t *checksums; /* split -> a list of the files' paths and checksums */
    json_t *digests;   /* of the labels as they were read, and of the model that is fine-tuned */
    tally train;
    double force_scale; /* the RMS force of the training frames, with extreme ones capped */
    target target;
    mlip_model *model;
    json_t *origin;    /* the provenance of the model that is fine-tuned; NULL for a new one */
    int n_threads;     /* that this rank may use; 0 on a device */
    bool is_on_device; /* on any rank */
    bool has_wall;
    bool has_own_replay; /* its replay frames are made from its training frames */
    element_table lone;  /* the energies of lone atoms that the frames or the user give */
    mlip_element_range start_range[MLIP_MAX_ATOMIC_NUMBER]; /* of the model that is fine-tuned */
} job;

/* Reads and checks all data, sets frames aside for validation, and makes the model to start from.
 * Free the job even if this fails. */
mlip_status job_prepare(job *j, const train_options *options, const resume_point *resumed,
                        mlip_error *err);
void job_free(job *j);

static inline bool is_from_first_release(const job *j)
{
    return j->resumed && j->resumed->is_from_first_release;
}

/* ---- For job_prepare ---- */

/* Takes the frames of the test or validation set out of the sets that would learn from them. */
mlip_status job_hold_out(job *j, split held_out, mlip_error *err);
/* Names the absurd labels, and leaves them out. */
mlip_status job_screen_labels(job *j, mlip_error *err);
/* Fails with the sentence, if there is one, unless the user keeps the labels as they are. */
mlip_status job_refuse_contradiction(const job *j, const text_buffer *sentence, mlip_error *err);
/* `known` maps elements to reference energies; NULL has them fitted. A resumed run has its own. */
mlip_status job_design_model(job *j, const json_t *known, mlip_error *err);
mlip_status job_choose_elements(job *j, mlip_error *err);
bool needs_own_replay(const job *j); /* it has none, and could forget elements */
mlip_status job_make_replay(job *j, mlip_error *err);
void weigh_made_up_frame(frame *f, metadata *m); /* once it has its labels */
mlip_status job_adapt_model(job *j, const json_t *known, mlip_error *err);
mlip_status job_measure_ranges(job *j, mlip_error *err);
/* The defaults that follow the job, in the order in which they are chosen. */
mlip_status job_choose_length(job *j, mlip_error *err); /* the batch and the epochs */
mlip_status job_choose_shape(job *j, mlip_error *err);
void job_choose_defaults(job *j); /* the loss and the optimiser's settings */

bool references_are(const job *j, const char *way); /* such as "fit" */
bool references_are_fitted(const job *j);
double energy_scale_of(const mlip_model *model);
double usual_batch_atoms(const job *j);
int useful_threads(const job *j); /* on each rank */
size_t replay_frames_in_epoch(const job *j);

/* ---- lone_atoms.c ---- */

/* Any reference energies that need no fitting. Isolated atoms then have nothing left to teach. */
mlip_status job_find_known_energies(job *j, json_t **known, mlip_error *err);
bool binds_atoms(const job *j);   /* the fallback decides a lone atom's energy, not the network */
void job_take_lone_atoms(job *j); /* out of the frames, if so */
dataset frames_for_ranges(const job *j, split s); /* a new set, without such atoms */
element_table fit_bound_references(const job *j);
void place_lone_atoms(const job *j, mlip_model *model); /* again when its usual energies change */
void say_lone_atoms(const job *j);

static inline bool has_fallback(const job *j)
{
    return j->has_wall || binds_atoms(j);
}

#endif
