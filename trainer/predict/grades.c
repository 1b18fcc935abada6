#include "predict/grades.h"

#include "predict/errors.h"

void grades_add_frame(grade_tally *t, const frame *f, const prediction *predicted)
{
    if (!predicted->grade)
        return;
    t->n_graded++;
    t->n_outside += predicted->largest_grade > MLIP_GRADE_OUTSIDE;
    t->n_far += predicted->largest_grade > MLIP_GRADE_FAR;
    if (predicted->largest_grade > t->largest) {
        t->largest = predicted->largest_grade;
        t->worst = place_of(f->path, f->line);
    }
}

void grades_to_json(const grade_tally *t, json_t *object)
{
    if (t->n_graded > 0)
        json_object_update_new(object, json_pack("{so sI sI}", "grade_max", json_number(t->largest),
                                                 "frames_outside", (json_int_t)t->n_outside,
                                                 "frames_far_outside", (json_int_t)t->n_far));
}

void grades_print(FILE *stream, const grade_tally *t)
{
    if (t->n_graded > 0)
        fprintf(stream,
                "grade: at most %.3g; of %zu frames, %zu are outside the training data (over %d), "
                "and %zu far outside (over %d)\n",
                t->largest, t->n_graded, t->n_outside, MLIP_GRADE_OUTSIDE, t->n_far,
                MLIP_GRADE_FAR);
}

void grades_warn(const grade_tally *t)
{
    if (t->n_far > 0)
        say("warning: %zu of %zu frames are far outside the model's training data, so do not trust "
            "their results; the farthest is %s, with a grade of %.3g",
            t->n_far, t->n_graded, t->worst.text, t->largest);
}
