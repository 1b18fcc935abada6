#include "potential.h"

#include <cstdio>

using namespace mlip_lammps;

mlip_status Potential::load(const std::string &file, const Settings &wanted, mlip_error &err)
{
    path = file;
    settings = wanted;
    mlip_model *loaded = nullptr;
    const mlip_status status = mlip_model_load(path.c_str(), &loaded, &err);
    model.reset(loaded);
    if (status != MLIP_OK)
        return status;
    if (mlip_model_target(loaded) != MLIP_TARGET_ENERGY) {
        std::snprintf(err.message, sizeof err.message,
                      "%.800s was fitted to another target than the energy, so it has no forces; "
                      "use it with mlip eval",
                      path.c_str());
        return MLIP_ERROR_INPUT;
    }
    return start(settings.precision, err);
}

mlip_status Potential::start(const std::string &precision, mlip_error &err)
{
    const auto or_null = [](const std::string &word) {
        return word.empty() ? nullptr : word.c_str();
    };
    const mlip_options options{or_null(settings.device), or_null(precision), settings.threads,
                               settings.node_rank};
    engine.reset(); // first, so that there is never memory for two
    last_pairs = -1;
    zero_of_type.clear();
    mlip_engine *created = nullptr;
    const mlip_status status = mlip_engine_create(model.get(), &options, &created, &err);
    engine.reset(created);
    return status;
}

std::string Potential::map_types(const std::vector<std::string> &symbols)
{
    std::vector<int32_t> mapped{MLIP_ABSENT};
    for (const std::string &symbol : symbols) {
        const int index = mlip_model_element(model.get(), mlip_atomic_number(symbol.c_str()));
        mapped.push_back(index >= 0 ? index : MLIP_ABSENT);
        if (index >= 0 || symbol == "NULL")
            continue;
        std::string complaint = "'" + symbol + "' is not an element of " + path + ", which has";
        for (int z = 1; z <= MLIP_MAX_ATOMIC_NUMBER; z++)
            if (mlip_model_element(model.get(), z) >= 0)
                complaint.append(" ").append(mlip_element_symbol(z));
        return complaint;
    }
    element_of_type = mapped;
    zero_of_type.clear();
    return "";
}

mlip_status Potential::evaluate_cluster(const std::vector<int32_t> &elements,
                                        const double *position, double &energy, mlip_error &err)
{
    mlip_batch *created = nullptr;
    mlip_status status = mlip_batch_create(cutoff(), &created, &err);
    const std::unique_ptr<mlip_batch, Destroy<mlip_batch, mlip_batch_destroy>> batch(created);
    const mlip_frame frame{
        static_cast<int32_t>(elements.size()), position, elements.data(), {}, {}};
    if (status == MLIP_OK)
        status = mlip_batch_add(created, &frame, &err);
    if (status != MLIP_OK)
        return status;
    mlip_result result{};
    result.energy = &energy;
    last_pairs = -1;
    return mlip_evaluate(engine.get(), mlip_batch_system(created), &result, &err);
}

// A lone atom has more than its reference energy, since a network gives something for no input.
mlip_status Potential::find_zeros(mlip_error &err)
{
    mlip_status status = MLIP_OK;
    if (!zero_of_type.empty())
        return status;
    zero_of_type.assign(element_of_type.size(), 0);
    const double origin[3] = {0, 0, 0};
    for (size_t type = 1; type < zero_of_type.size() && status == MLIP_OK; type++)
        if (!settings.has_reference_energies && is_mapped(static_cast<int>(type)))
            status = evaluate_cluster({element_of_type[type]}, origin, zero_of_type[type], err);
    return status;
}

mlip_status Potential::energy_alone(int n_atoms, const int *type, const double *position,
                                    double &energy, mlip_error &err)
{
    // Sites of NULL types are left out, since they may lie on atoms.
    std::vector<int32_t> elements;
    std::vector<double> kept;
    mlip_status status = find_zeros(err);
    double zero = 0;
    for (int i = 0; i < n_atoms; i++)
        if (is_mapped(type[i])) {
            elements.push_back(element_of_type[type[i]]);
            kept.insert(kept.end(), &position[3 * i], &position[3 * i] + 3);
            zero += zero_of_type[type[i]];
        }
    energy = 0;
    if (status == MLIP_OK && !elements.empty())
        status = evaluate_cluster(elements, kept.data(), energy, err);
    energy -= zero;
    return status;
}

// Monte Carlo changes types without a new list, and marks an atom whose deletion it is trying by
// taking it out of group all.
const int32_t *Potential::find_elements(size_t count, const int *type, const int *mask)
{
    element.resize(count);
    for (size_t i = 0; i < count; i++)
        element[i] = mask[i] & 1 ? element_of_type[type[i]] : MLIP_ABSENT;
    return element.data();
}

mlip_status Potential::evaluate(mlip_system system, long pairs_version, const mlip_result &result,
                                const mlip_extras &extras, mlip_error &err)
{
    const mlip_status status = find_zeros(err);
    if (status != MLIP_OK)
        return status;
    system.same_pairs = last_pairs == pairs_version;
    last_pairs = pairs_version;
    return mlip_evaluate_with(engine.get(), &system, &result, &extras, &err);
}

void Potential::subtract_zeros(int n_atoms, const int *type, const mlip_result &result) const
{
    for (int i = 0; i < n_atoms && !settings.has_reference_energies; i++) {
        const double zero = element[i] == MLIP_ABSENT ? 0 : zero_of_type[type[i]];
        *result.energy -= zero;
        if (result.atom_energy)
            result.atom_energy[i] -= zero;
    }
}
