// One model of the pair style's committee, with its engine and its map of LAMMPS's atom types.
#ifndef MLIP_PAIR_STYLE_POTENTIAL_H
#define MLIP_PAIR_STYLE_POTENTIAL_H

#include "mlip/mlip.h"

#include <memory>
#include <string>
#include <vector>

namespace mlip_lammps
{

// The keywords of pair_style. An empty word leaves the choice to the library.
struct Settings {
    std::string extrapolation = "warn";
    std::string device, precision;
    int threads = 0, node_rank = 0;
    bool has_reference_energies = true; // otherwise an atom that is alone has no energy
};

template <typename Handle, void (*destroy)(Handle **)>
struct Destroy {
    void operator()(Handle *owned) const
    {
        destroy(&owned);
    }
};

class Potential
{
  public:
    mlip_status load(const std::string &file, const Settings &wanted, mlip_error &err);
    // Replaces the engine.
    mlip_status start(const std::string &precision, mlip_error &err);
    // Takes an element, or NULL, for each type. Returns what is wrong, or nothing.
    std::string map_types(const std::vector<std::string> &symbols);

    // Of atoms and ghosts. They last until the next call.
    const int32_t *find_elements(size_t count, const int *type, const int *mask);
    // Fills in whether the system has the pairs of this model's last call.
    mlip_status evaluate(mlip_system system, long pairs_version, const mlip_result &result,
                         const mlip_extras &extras, mlip_error &err);
    // From a result on the host, under `reference_energies no`.
    void subtract_zeros(int n_atoms, const int *type, const mlip_result &result) const;

    // In eV, of atoms that have nothing around them. Needs no other rank.
    mlip_status energy_alone(int n_atoms, const int *type, const double *position, double &energy,
                             mlip_error &err);

    bool is_mapped(int type) const
    {
        return element_of_type[type] != MLIP_ABSENT;
    }
    bool has_grade() const
    {
        return mlip_model_has_grade(model.get());
    }
    double cutoff() const
    {
        return mlip_model_cutoff(model.get());
    }
    std::string summary() const
    {
        return path + " on " + describe().summary;
    }
    mlip_engine_info describe() const
    {
        return mlip_engine_describe(engine.get());
    }

  private:
    mlip_status evaluate_cluster(const std::vector<int32_t> &elements, const double *position,
                                 double &energy, mlip_error &err);
    mlip_status find_zeros(mlip_error &err);

    std::string path;
    Settings settings;
    std::unique_ptr<mlip_model, Destroy<mlip_model, mlip_model_destroy>> model;
    std::unique_ptr<mlip_engine, Destroy<mlip_engine, mlip_engine_destroy>> engine;
    std::vector<int32_t> element_of_type; // from type 1 on; MLIP_ABSENT for NULL
    std::vector<int32_t> element;         // of atoms and ghosts
    std::vector<double> zero_of_type;     // eV, taken off each atom; empty until it is needed
    long last_pairs = -1;
};

} // namespace mlip_lammps

#endif
