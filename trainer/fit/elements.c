/* Fine-tuning: gives the starting model the elements that the job calls for. */
#include "fit/job.h"

/* The model's own keep their order, and new ones follow. */
static int list_elements(const job *j, int *wanted, text_buffer *added)
{
    bool is_in_data[MLIP_MAX_ATOMIC_NUMBER + 1] = {false};
    for_each_metadata (s, j->set, N_SPLITS)
        for (int k = 0; k < s.metadata->n_elements; k++)
            is_in_data[s.metadata->element[k].atomic_number] = true;
    int count = 0;
    for (int index = 0; index < mlip_model_ranges(j->model).n_elements; index++)
        for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++)
            if (mlip_model_element(j->model, z) == index &&
                (is_in_data[z] || !j->options.drops_other_elements))
                wanted[count++] = z;
    for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++)
        if (mlip_model_element(j->model, z) < 0 && j->train.n_of[z] > 0) {
            wanted[count++] = z;
            text_append(added, "%s%s, which starts as %s", added->length ? "; " : "",
                        mlip_element_symbol(z),
                        mlip_element_symbol(mlip_model_likest_element(j->model, z)));
        }
    return count;
}

mlip_status job_choose_elements(job *j, mlip_error *err)
{
    int wanted[MLIP_MAX_ATOMIC_NUMBER];
    scoped_text added = {0};
    const int count = list_elements(j, wanted, &added);
    if (added.length == 0 && count == mlip_model_ranges(j->model).n_elements)
        return MLIP_OK;
    if (added.length > 0)
        say("note: the model gains %s", text_of(&added));
    if (j->options.drops_other_elements)
        say("the model keeps only the data's elements");
    mlip_model *changed;
    MLIP_TRY(mlip_model_for_elements(j->model, wanted, count, &changed, err));
    mlip_model_destroy(&j->model);
    j->model = changed;
    return MLIP_OK;
}
